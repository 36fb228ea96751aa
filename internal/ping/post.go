package ping

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"syscall"
	"time"
)

const (
	tryTimeout   = 5 * time.Second
	maxRedirects = 10
	contentType  = "text/plain; charset=utf-8"
)

var errRedirect = errors.New("it redirects without end, or from https to http")

// newClient keeps no connection, since the next ping may be hours away.
func newClient() *http.Client {
	return &http.Client{
		Timeout: tryTimeout, CheckRedirect: followRedirect,
		Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true},
	}
}

// followRedirect repeats the whole request on the monitor's own host, and gives any other host, such as a sign-in page's, nothing.
// net/http would name the URL as the referrer, forget its password, and drop the body after a 301 or 302.
func followRedirect(next *http.Request, earlier []*http.Request) (err error) {
	first := earlier[0]
	if len(earlier) > maxRedirects || earlier[len(earlier)-1].URL.Scheme == "https" && next.URL.Scheme != "https" {
		return errRedirect
	}
	next.Header.Del("Referer")
	isUpgrade := next.URL.Scheme != first.URL.Scheme && strings.EqualFold(next.URL.Hostname(), first.URL.Hostname())
	if !isUpgrade && !strings.EqualFold(next.URL.Host, first.URL.Host) {
		next.Body, next.GetBody, next.ContentLength = http.NoBody, nil, 0
		return nil
	}
	next.URL.User = cmp.Or(next.URL.User, first.URL.User)
	if next.Response.StatusCode != http.StatusSeeOther {
		next.Header.Set("Content-Type", contentType)
		next.Method, next.ContentLength = first.Method, first.ContentLength
		next.Body, err = first.GetBody()
	}
	return err
}

// post makes one try, and says whether its failure may pass.
func post(ctx context.Context, client *http.Client, target *url.URL, body []byte) (mayPass bool, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, target.String(), bytes.NewReader(body))
	if err != nil {
		return explain(ctx, err)
	}
	request.Header.Set("User-Agent", "guard")
	request.Header.Set("Content-Type", contentType)
	response, err := client.Do(request)
	if err != nil {
		return explain(ctx, err)
	}
	defer response.Body.Close()
	if code := response.StatusCode; code/100 != 2 {
		mayPass = code == http.StatusRequestTimeout || code == http.StatusTooManyRequests || code/100 == 5
		return mayPass, fmt.Errorf("it answered %d %s", code, http.StatusText(code))
	}
	start, _ := io.ReadAll(io.LimitReader(response.Body, 512))
	wasRedirected := response.Request != nil && response.Request.Response != nil
	switch answer := strings.TrimSpace(string(start)); {
	case answer == "OK (not found)" || answer == "OK (rate limited)":
		// The hosted service gives these answers with status 200, for a ping that it has dropped.
		return false, fmt.Errorf("it answered %q", answer)
	case strings.HasPrefix(http.DetectContentType(start), "text/html"):
		return false, errors.New("it answered with a web page, such as one to sign in on")
	case wasRedirected && answer != "OK" && answer != "Created" && answer != "":
		return false, errors.New(`it redirected to a place that did not answer "OK"`)
	}
	return false, nil
}

// explain passes on only errors that cannot hold the URL. The others may quote it, a redirect's, a proxy's, or a server's echo of it.
func explain(ctx context.Context, err error) (mayPass bool, _ error) {
	if ctx.Err() != nil {
		return false, context.Cause(ctx)
	}
	if failure, ok := errors.AsType[net.Error](err); ok && failure.Timeout() {
		return true, fmt.Errorf("it did not answer within %s", tryTimeout)
	}
	if failure, ok := errors.AsType[*net.OpError](err); ok {
		// A name server or a network may be back in a second. A name that does not exist, or a closed port, is an answer.
		lookup, isLookup := errors.AsType[*net.DNSError](err)
		isFinal := isLookup && lookup.IsNotFound || !isLookup && errors.Is(err, syscall.ECONNREFUSED)
		return !isFinal, failure
	}
	if failure, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return false, failure
	}
	for _, known := range []error{errRedirect, http.ErrSchemeMismatch} {
		if errors.Is(err, known) {
			return false, known
		}
	}
	return errors.Is(err, io.EOF), errors.New("it, or the proxy, hung up or gave no usable answer")
}
