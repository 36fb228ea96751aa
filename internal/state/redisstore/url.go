package redisstore

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// target is a parsed URL.
type target struct {
	// addresses are host:port pairs, or one socket's absolute path.
	addresses []string
	// masterSet, unless empty, makes the addresses those of sentinels.
	masterSet        string
	server, sentinel login
	tls              *tls.Config
	prefix           string
	// unchecked is set by check_durability=false.
	unchecked bool
}

func (t target) isOneAddress() bool { return t.masterSet == "" && len(t.addresses) == 1 }

// login is what a new connection tells the server.
type login struct {
	user, password string
	db             int
}

const (
	defaultPrefix = "guard"
	serverPort    = "6379"
	sentinelPort  = "26379"

	optionNames = "addr db prefix master_set sentinel_username sentinel_password ca_file cert_file key_file check_durability"
	escapeHint  = "percent-encode @ / ? # % and & in a password or path, or put the password in GUARD_REDIS_PASSWORD"
)

// parseURL never quotes the text in its errors: any part of a mistyped URL may be a piece of the password.
func parseURL(text string) (target, error) {
	parsed, err := splitURL(strings.TrimSpace(text))
	if err != nil {
		return target{}, err
	}
	options, err := parseOptions(parsed.RawQuery)
	if err != nil {
		return target{}, err
	}
	t := target{
		masterSet: options.Get("master_set"),
		prefix:    cmp.Or(options.Get("prefix"), defaultPrefix),
		server:    login{user: parsed.User.Username()},
		sentinel:  login{user: options.Get("sentinel_username"), password: options.Get("sentinel_password")},
	}
	t.server.password, _ = parsed.User.Password()
	if t.masterSet == "" && t.sentinel != (login{}) {
		return target{}, errors.New("sentinel_username and sentinel_password need master_set")
	}
	if t.addresses, err = parseAddresses(parsed, options); err != nil {
		return target{}, err
	}
	if t.server.db, err = parseDB(parsed, options); err != nil {
		return target{}, err
	}
	switch strings.ToLower(options.Get("check_durability")) {
	case "false":
		t.unchecked = true
	case "true", "":
	default:
		return target{}, errors.New("option check_durability is true or false")
	}
	t.tls, err = loadTLS(parsed.Scheme, options)
	return t, err
}

func splitURL(text string) (*url.URL, error) {
	scheme, rest, found := strings.Cut(text, "://")
	if !found || !slices.Contains([]string{"redis", "rediss", "unix"}, strings.ToLower(scheme)) {
		return nil, errors.New("it must start with redis://, rediss:// or unix://, as in redis://db.example.com:6379/0")
	}
	// A bare / or ? in a password ends the host early, and the URL may still parse, as something else.
	hostEnd := strings.IndexAny(rest, "/?")
	if strings.Contains(rest, "#") || hostEnd >= 0 && strings.Contains(rest[hostEnd:], "@") {
		return nil, errors.New("it has a # or a misplaced @: " + escapeHint)
	}
	parsed, err := url.Parse(text)
	if err != nil {
		return nil, errors.New("it is not of the form redis://USER:PASSWORD@HOST:PORT/DB: check the port, and " + escapeHint)
	}
	return parsed, nil
}

// parseOptions is stricter than url.ParseQuery, and leaves + alone: passwords and paths hold it.
func parseOptions(query string) (url.Values, error) {
	options := url.Values{}
	for pair := range strings.FieldsFuncSeq(query, func(r rune) bool { return r == '&' }) {
		name, escaped, _ := strings.Cut(pair, "=")
		if !slices.Contains(strings.Fields(optionNames), name) {
			return nil, unknownOption(name, options.Has("sentinel_password"))
		}
		value, err := url.PathUnescape(escaped)
		switch {
		case err != nil:
			return nil, fmt.Errorf("option %s has a stray %%: write it as %%25", name)
		case value == "":
			return nil, fmt.Errorf("option %s is empty", name)
		case options.Has(name) && name != "addr":
			return nil, fmt.Errorf("option %s is given twice", name)
		}
		options.Add(name, value)
	}
	return options, nil
}

func unknownOption(name string, followsPassword bool) error {
	known := strings.ReplaceAll(optionNames, " ", ", ")
	if followsPassword {
		return fmt.Errorf("unknown option after sentinel_password (write & in a password as %%26); the options are %s", known)
	}
	// What follows a mistyped = is the value.
	if end := strings.IndexAny(name, ":% "); end >= 0 {
		name = name[:end]
	}
	return fmt.Errorf("unknown option %q; the options are %s", name, known)
}

func parseAddresses(parsed *url.URL, options url.Values) ([]string, error) {
	if parsed.Scheme == "unix" {
		if parsed.Host != "" || len(parsed.Path) < 2 {
			return nil, errors.New("a socket needs an absolute path, as in unix:///run/redis/redis.sock")
		}
		if options.Has("addr") {
			return nil, errors.New("option addr does not go with unix://")
		}
		return []string{parsed.Path}, nil
	}
	port := serverPort
	if options.Has("master_set") {
		port = sentinelPort
	}
	first, ok := parseHostPort(parsed.Host, port)
	if !ok {
		return nil, errors.New("it needs one host, with a port from 1 to 65535 if any, as in redis://db.example.com:6379; name further hosts with ?addr=HOST:PORT")
	}
	addresses := []string{first}
	for _, extra := range options["addr"] {
		address, ok := parseHostPort(extra, port)
		if !ok {
			return nil, errors.New("option addr takes one HOST:PORT; repeat it for each further host")
		}
		if !slices.Contains(addresses, address) {
			addresses = append(addresses, address)
		}
	}
	return addresses, nil
}

func parseHostPort(text, defaultPort string) (address string, ok bool) {
	host, port, err := net.SplitHostPort(text)
	if err != nil {
		host, port, err = net.SplitHostPort(text + ":" + defaultPort)
	}
	if err != nil || host == "" || strings.ContainsAny(host, ",;/@ ") {
		return "", false
	}
	number, err := strconv.ParseUint(port, 10, 16)
	return net.JoinHostPort(host, port), err == nil && number > 0
}

func parseDB(parsed *url.URL, options url.Values) (int, error) {
	text := options.Get("db")
	if inPath := strings.Trim(parsed.Path, "/"); inPath != "" && parsed.Scheme != "unix" {
		if text != "" {
			return 0, errors.New("the database is given twice, in the path and as option db")
		}
		text = inPath
	}
	db, err := strconv.ParseUint(cmp.Or(text, "0"), 10, 31)
	if err != nil {
		return 0, errors.New("the database must be a number, as in redis://db.example.com/2")
	}
	return int(db), nil
}
