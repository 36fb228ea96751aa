package redisstore

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
)

// loadTLS returns nil for a scheme without TLS.
func loadTLS(scheme string, options url.Values) (*tls.Config, error) {
	caFile, certFile, keyFile := options.Get("ca_file"), options.Get("cert_file"), options.Get("key_file")
	if scheme != "rediss" {
		if caFile+certFile+keyFile != "" {
			return nil, errors.New("ca_file, cert_file and key_file need rediss://")
		}
		return nil, nil
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if caFile != "" {
		pem, err := os.ReadFile(caFile)
		if err != nil {
			return nil, fmt.Errorf("ca_file: %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("ca_file: %s holds no PEM certificate", caFile)
		}
	}
	if (certFile == "") != (keyFile == "") {
		return nil, errors.New("cert_file and key_file go together")
	}
	if certFile != "" {
		certificate, err := tls.LoadX509KeyPair(certFile, keyFile)
		if err != nil {
			return nil, fmt.Errorf("cert_file and key_file: %w", err)
		}
		config.Certificates = []tls.Certificate{certificate}
	}
	return config, nil
}

// secure expects the certificate of the host that was dialled, which after a failover or a
// redirection is not the URL's.
func secure(conn net.Conn, config *tls.Config, address string) *tls.Conn {
	config = config.Clone()
	config.ServerName, _, _ = net.SplitHostPort(address)
	return tls.Client(conn, config)
}
