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

// secure accepts a certificate for the host that was dialled, or for any host in the URL:
// sentinels and cluster nodes announce IP addresses, which certificates seldom name.
func (t target) secure(conn net.Conn, address string) *tls.Conn {
	config := t.tls.Clone()
	config.ServerName, _, _ = net.SplitHostPort(address)
	config.InsecureSkipVerify = true // crypto/tls can check only one name, so VerifyConnection does the whole check.
	config.VerifyConnection = func(session tls.ConnectionState) error {
		leaf := session.PeerCertificates[0]
		options := x509.VerifyOptions{DNSName: config.ServerName, Roots: config.RootCAs, Intermediates: x509.NewCertPool()}
		for _, intermediate := range session.PeerCertificates[1:] {
			options.Intermediates.AddCert(intermediate)
		}
		for _, named := range t.addresses {
			if host, _, _ := net.SplitHostPort(named); leaf.VerifyHostname(host) == nil {
				options.DNSName = host
			}
		}
		_, err := leaf.Verify(options)
		return err
	}
	return tls.Client(conn, config)
}
