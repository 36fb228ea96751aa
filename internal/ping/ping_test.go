package ping

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestAddressKeepsTheQueryAndTheKeyStaysText(t *testing.T) {
	for _, c := range []struct{ template, key, want string }{
		{"https://h/abc", "k", "https://h/abc/start?rid=R"},
		{"https://h", "k", "https://h/start?rid=R"},
		{"HTTP://u:p@h:81/abc/?create=1&a=%2F", "k", "http://u:p@h:81/abc/start?create=1&a=%2F&rid=R"},
		{"https://h/{key}?k={key}", "a/../b c+?#&é%", "https://h/a%2F..%2Fb%20c%2B%3F%23%26%C3%A9%25/start?k=a%2F..%2Fb%20c%2B%3F%23%26%C3%A9%25&rid=R"},
		{"https://h/é|/{key}", "a/../b", "https://h/%C3%A9%7C/a%2F..%2Fb/start?rid=R"},
		{"https://h/p/{key}", "..", "https://h/p/%2E%2E/start?rid=R"},
	} {
		if got, err := address(c.template, c.key, "start", "R"); err != nil || got.String() != c.want {
			t.Errorf("%s for key %q is %v (%v), want %s", c.template, c.key, got, err, c.want)
		}
	}
}

func TestCheckRefusesWithoutQuoting(t *testing.T) {
	for _, bad := range []string{"h/secret", "ftp://h/secret", "https:///secret", "https://h/secret%", "https://h/ secret", "https://h/secret/{KEY}", "https://h/" + strings.Repeat("secret", 400)} {
		if err := Check(bad); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%.40q gives %v", bad, err)
		}
	}
}

// script answers each request in turn with a status, or with silence for 0, on fake time.
type script struct {
	answers []int
	began   time.Time
	heard   []string
}

func (s *script) RoundTrip(request *http.Request) (*http.Response, error) {
	status := s.answers[min(len(s.heard), len(s.answers)-1)]
	s.heard = append(s.heard, request.URL.Path+" "+time.Since(s.began).String())
	if status == 0 {
		<-request.Context().Done()
		return nil, request.Context().Err()
	}
	return &http.Response{StatusCode: status, Body: http.NoBody}, nil
}

func TestTriesAndTheirTimes(t *testing.T) {
	for name, c := range map[string]struct {
		answers []int
		runs    time.Duration
		want    []string
		fault   string
	}{
		"healthy":           {[]int{200, 201}, time.Minute, []string{"/start 0s", "/3 1m0s"}, ""},
		"passing faults":    {[]int{408, 200, 429, 503, 200}, time.Minute, []string{"/start 0s", "/start 1s", "/3 1m0s", "/3 1m1s", "/3 1m3s"}, ""},
		"lasting fault":     {[]int{200, 500}, time.Minute, []string{"/start 0s", "/3 1m0s", "/3 1m1s", "/3 1m3s"}, "/3 ping to h failed: it answered 500"},
		"mistake":           {[]int{404, 200}, time.Minute, []string{"/start 0s", "/3 1m0s"}, "/start ping to h failed: it answered 404"},
		"silent, brief run": {[]int{0}, time.Second, []string{"/start 0s", "/3 5s", "/3 11s", "/3 18s"}, "did not answer within 5s"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				server, m := &script{answers: c.answers, began: time.Now()}, New("http://h", "k")
				m.client.Transport = server
				m.Start()
				m.Start()
				time.Sleep(c.runs)
				err := m.End(t.Context(), 3)
				if !slices.Equal(server.heard, c.want) || (err == nil) != (c.fault == "") || err != nil && !strings.Contains(err.Error(), c.fault) {
					t.Errorf("heard %q with %v, want %q with %q", server.heard, err, c.want, c.fault)
				}
			})
		})
	}
}

func TestARedirectKeepsTheBodyAndNamesNoReferrer(t *testing.T) {
	for _, status := range []int{301, 302, 307, 308} {
		heard := make(chan string, 1)
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/moved" {
				http.Redirect(w, r, "/moved", status)
				return
			}
			body, _ := io.ReadAll(r.Body)
			heard <- r.Method + " " + string(body) + r.Referer()
		}))
		m := New(server.URL+"/secret", "k")
		_, _ = io.WriteString(m, "output")
		if err := m.End(t.Context(), 0); err != nil {
			t.Errorf("after %d: %v", status, err)
		} else if got := <-heard; got != "POST output" {
			t.Errorf("after %d the server heard %q", status, got)
		}
		server.Close()
	}
}

func TestNoFaultQuotesTheURL(t *testing.T) {
	raw := func(answer string) *httptest.Server {
		return httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			if connection, _, err := http.NewResponseController(w).Hijack(); err == nil {
				_, _ = io.WriteString(connection, answer+"\r\n\r\n")
				_ = connection.Close()
			}
		}))
	}
	closed := raw("")
	closed.Close()
	for _, c := range []struct {
		server *httptest.Server
		want   string
	}{
		{closed, "refused"},
		{raw("POST /secret HTTP/1.1"), "no usable answer"},
		{raw("HTTP/1.1 302 Found\r\nLocation: /secret%"), "no usable answer"},
		{raw("HTTP/1.1 302 Found\r\nLocation: /secret"), "without end"},
		{raw("HTTP/1.1 404 no /secret here"), "404 Not Found"},
		{raw("HTTP/1.1 200 OK\r\n\r\nOK (not found)"), "OK (not found)"},
		{httptest.NewTLSServer(nil), "certificate"},
	} {
		err := New(strings.Replace(c.server.URL, "//", "//user:secret@", 1)+"/secret?secret", "k").End(t.Context(), 0)
		if err == nil || strings.Contains(err.Error(), "secret") || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q and no secret", err, c.want)
		}
		c.server.Close()
	}
}
