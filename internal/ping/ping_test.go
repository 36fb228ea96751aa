package ping

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"
)

func TestAddressKeepsTheQuery(t *testing.T) {
	for _, c := range []struct{ template, key, want string }{
		{"https://h/abc", "k", "https://h/abc/start?rid=R"},
		{"https://h", "k", "https://h/start?rid=R"},
		{"HTTP://u:p@h:81/abc/?create=1&a=%2F", "k", "http://u:p@h:81/abc/start?create=1&a=%2F&rid=R"},
		{"https://h/é|/a%2Fb/{key}?k={key}", "db_1-a", "https://h/%C3%A9%7C/a%2Fb/db_1-a/start?k=db_1-a&rid=R"},
	} {
		if got, err := address(c.template, c.key, "start", "R"); err != nil || got.String() != c.want {
			t.Errorf("%s for key %q is %v (%v), want %s", c.template, c.key, got, err, c.want)
		}
	}
}

func TestEachKeyHasASlugOfItsOwn(t *testing.T) {
	accepted, long := regexp.MustCompile(`^[a-z0-9_-]{1,100}$`), strings.Repeat("a", 100)
	owners := map[string]string{}
	for _, key := range []string{"a-b", "a.b", "a:b", "a b", "A-b", "a/../b", "..", "é", "日本", long, long + "a", long + "b"} {
		slug := Slug(key)
		if !accepted.MatchString(slug) || owners[slug] != "" || accepted.MatchString(key) != (slug == key) {
			t.Errorf("key %q has the slug %q, as key %q has", key, slug, owners[slug])
		}
		owners[slug] = key
	}
	// Monitors know their checks by these names, so they must never change. The hash is the start of the key's SHA-256.
	if got := Slug("DB.dump:eu"); got != "db-dump-eu-8e7e87e1de76" {
		t.Errorf("the slug is %s", got)
	}
}

// answering is a monitor that notes each request's method, user and body, and then lets the handler answer.
func answering(t *testing.T, answer http.HandlerFunc) (url string, heard chan string) {
	heard = make(chan string, 2*tries)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		user, _, _ := r.BasicAuth()
		heard <- r.Method + " " + user + " " + string(body)
		answer(w, r)
	}))
	t.Cleanup(server.Close)
	return server.URL, heard
}

func saying(answer string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, answer) }
}

func end(t *testing.T, url, output string) error {
	m := New(strings.Replace(url, "//", "//me:secret@", 1), "k", true)
	_, _ = io.WriteString(m, output)
	return m.End(t.Context(), 0)
}

func TestTheBodyIsUTF8AndNoLongerThanTheServerKeeps(t *testing.T) {
	url, heard := answering(t, saying("OK"))
	for _, output := range []string{strings.Repeat("✓", 4000) + "end.", strings.Repeat("a\xff", 6000) + "end.", strings.Repeat("✓", 4000) + "end.."} {
		err := end(t, url, output)
		if body := strings.TrimPrefix(<-heard, "POST me "); err != nil || !utf8.ValidString(body) || len(body) > maxBody || !strings.Contains(body, "end.") {
			t.Errorf("%.10q is sent as %d bytes, %.10q: %v", output, len(body), body, err)
		}
	}
}

func TestAnotherHostGetsNoOutputOrPasswordAndMustAnswerAsAMonitorDoes(t *testing.T) {
	for answer, isDelivered := range map[string]bool{"OK": true, "Created": true, "<html>Sign in</html>": false, "Sign in": false} {
		for status, want := range map[int]string{302: "GET  ", 307: "POST  "} {
			other, heard := answering(t, saying(answer))
			url, _ := answering(t, http.RedirectHandler(other, status).ServeHTTP)
			if err, got := end(t, url, "output"), <-heard; (err == nil) != isDelivered || got != want {
				t.Errorf("after %d and %q, the other host heard %q: %v", status, answer, got, err)
			}
		}
	}
}

func TestTheSameHostKeepsThePassword(t *testing.T) {
	url, heard := answering(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/new" {
			http.Redirect(w, r, "http://"+r.Host+"/new", http.StatusPermanentRedirect)
		}
	})
	if err, _, got := end(t, url, "output"), <-heard, <-heard; err != nil || got != "POST me output" {
		t.Errorf("the server heard %q: %v", got, err)
	}
}

func TestAFaultOfTheNetworkMayPass(t *testing.T) {
	for cause, want := range map[error]bool{
		&net.DNSError{IsTemporary: true}: true, syscall.ENETUNREACH: true, syscall.ECONNRESET: true,
		&net.DNSError{IsNotFound: true}: false, syscall.ECONNREFUSED: false,
	} {
		if mayPass, _ := explain(t.Context(), &net.OpError{Op: "dial", Err: cause}); mayPass != want {
			t.Errorf("%#v may pass: %t", cause, mayPass)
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
				server, m := &script{answers: c.answers, began: time.Now()}, New("http://h", "k", true)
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
		m := New(server.URL+"/secret", "k", true)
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
		err := New(strings.Replace(c.server.URL, "//", "//user:secret@", 1)+"/secret?secret", "k", true).End(t.Context(), 0)
		if err == nil || strings.Contains(err.Error(), "secret") || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q and no secret", err, c.want)
		}
		c.server.Close()
	}
}
