package e2e

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"guard/internal/testkit/redistest"
)

const oneDay = 24 * time.Hour

// stores are the names of the subtests of onBothStores, and of the scripts' conditions.
var stores = []string{"files", "redis"}

// sharedRedis serves every sandbox of onBothStores and every script. A test that breaks a server needs newRedisFleet.
var sharedRedis struct {
	once   sync.Once
	server *redistest.Server
	err    error
}

// onBothStores runs a test on files and on Redis. On Redis, jobs need s.startWorker or s.drainQueue.
func onBothStores(t *testing.T, test func(t *testing.T, s *sandbox)) {
	t.Helper()
	for _, store := range stores {
		t.Run(store, func(t *testing.T) {
			t.Parallel()
			s := newSandbox(t)
			if store == "redis" {
				// The quick loop leaves Redis to the scripts.
				slow(t)
				s.moveToRedis()
			}
			test(t, s)
		})
	}
}

// moveToRedis gives the sandbox a prefix of its own on the shared server.
func (s *sandbox) moveToRedis() {
	redistest.Require(s.t)
	sharedRedis.once.Do(func() { sharedRedis.server, sharedRedis.err = redistest.StartServer(redistest.Options{}) })
	must(s.t, sharedRedis.err)
	s.redis, s.prefix = sharedRedis.server, rand.Text()
	s.env = s.with("GUARD_REDIS="+redistest.WithOption(s.redis.URL(), "prefix", s.prefix), "GUARD_QUEUE_SECRET=fleet-secret").env
}

// hostOn is another machine that reaches Redis by this URL. It shares the working directory,
// so that tests can see what ran, and has a state directory of its own.
func (s *sandbox) hostOn(url string) *sandbox {
	return s.with("GUARD_REDIS="+url, "GUARD_QUEUE_SECRET=fleet-secret", "GUARD_STATE_DIR="+s.t.TempDir())
}

// redisFleet is two hosts on a server of their own. The far one reaches it through the proxy.
type redisFleet struct {
	server    *redistest.Server
	proxy     *redistest.Proxy
	near, far *sandbox
}

func newRedisFleet(t *testing.T, options redistest.Options) redisFleet {
	t.Helper()
	server := redistest.NewServer(t, options)
	proxy, s := redistest.NewProxy(t, server), newSandbox(t)
	s.redis, s.prefix = server, "guard"
	f := redisFleet{server, proxy, s.hostOn(server.URL()), s.hostOn(proxy.URL())}
	// The hosts are copies. The original's clean-up must not call a server that the test may have broken.
	s.redis = nil
	return f
}

// recordPath is the file that holds a key's record. Its history is beside it, in .runs and .refusals.
func (s *sandbox) recordPath(key string) string {
	sum := sha256.Sum256([]byte("keys\x00" + key))
	hash := hex.EncodeToString(sum[:16])
	return filepath.Join(s.stateDir, "keys", hash[:2], hash+".json")
}

func (s *sandbox) jobRecordPath(id string) string {
	s.t.Helper()
	paths := s.stateFiles("", `"order":{"id":"`+id+`"`)
	if len(paths) != 1 {
		s.t.Fatalf("job %s has the records %q", id, paths)
	}
	return paths[0]
}

// stateFiles lists the state directory's files that have these texts in their path and their content.
func (s *sandbox) stateFiles(inPath, inContent string) (paths []string) {
	_ = filepath.WalkDir(s.stateDir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() && strings.Contains(path, inPath) {
			if data, _ := os.ReadFile(path); strings.Contains(string(data), inContent) {
				paths = append(paths, path)
			}
		}
		return nil
	})
	return paths
}

// editRecord rewrites the JSON of a key on either store. It takes no lock, so no call may be writing.
func (s *sandbox) editRecord(key string, edit func(record string) string) {
	s.t.Helper()
	if s.redis != nil {
		s.editRedisField(key, "data", edit)
		return
	}
	data, err := os.ReadFile(s.recordPath(key))
	must(s.t, err)
	must(s.t, os.WriteFile(s.recordPath(key), []byte(edit(string(data))), 0o600))
}

// editRedisField knows no escapes, so the key must have no braces, percent signs or control characters.
func (s *sandbox) editRedisField(key, field string, edit func(string) string) {
	s.t.Helper()
	hash := s.prefix + ":keys:{" + key + "}"
	reply, err := s.redis.Do("HGET", hash, field)
	must(s.t, err)
	value, err := reply.ToString()
	must(s.t, err)
	_, err = s.redis.Do("HSET", hash, field, edit(value))
	must(s.t, err)
}

var recordStamp = regexp.MustCompile(`"(\w+)":"(\d{4}-\d\d-\d\dT[^"]+|[\w+/=]+)"`)

// age moves every stamp in a key's record back, and its expiry too. That is how time passes without a wait.
func (s *sandbox) age(key string, by time.Duration) {
	s.t.Helper()
	s.editRecord(key, func(record string) string {
		return recordStamp.ReplaceAllStringFunc(record, func(field string) string {
			match := recordStamp.FindStringSubmatch(field)
			name, value := match[1], match[2]
			stamp, err := time.Parse(time.RFC3339Nano, value)
			switch {
			case name == "starts":
				// Only the newest start is absolute.
				log, err := base64.StdEncoding.DecodeString(value)
				must(s.t, err)
				newest, size := binary.Uvarint(log)
				value = base64.StdEncoding.EncodeToString(append(binary.AppendUvarint(nil, newest-uint64(by.Milliseconds())), log[size:]...))
			case name == "review_at":
				s.moveExpiryEntry(key, stamp, stamp.Add(-by))
				value = stamp.Add(-by).Format("2006-01-02T15:04:05.000Z")
			case err == nil:
				value = stamp.Add(-by).Format(time.RFC3339Nano)
			}
			return fmt.Sprintf("%q:%q", name, value)
		})
	})
	if s.redis != nil {
		s.editRedisField(key, "expires", func(value string) string {
			milliseconds, err := strconv.ParseInt(value, 10, 64)
			if err != nil {
				return value
			}
			return fmt.Sprint(milliseconds - by.Milliseconds())
		})
	}
}

// moveExpiryEntry renames the empty file by which a sweep finds a record.
func (s *sandbox) moveExpiryEntry(key string, from, to time.Time) {
	s.t.Helper()
	entry := func(at time.Time) string {
		hash := strings.TrimSuffix(filepath.Base(s.recordPath(key)), ".json")
		return filepath.Join(s.stateDir, "review-keys", at.Format("2006-01-02/15/04/05.000-")+hash)
	}
	must(s.t, os.MkdirAll(filepath.Dir(entry(to)), 0o700))
	must(s.t, os.Rename(entry(from), entry(to)))
}

// fingerprint shows every file in the sandbox and all that it has in Redis, so it differs after any change.
func (s *sandbox) fingerprint() string {
	s.t.Helper()
	var listing strings.Builder
	must(s.t, filepath.Walk(s.dir, func(path string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		fmt.Fprintln(&listing, path, info.Mode(), info.ModTime())
		if info.Mode().IsRegular() {
			data, _ := os.ReadFile(path)
			fmt.Fprintf(&listing, "%q\n", data)
		}
		return nil
	}))
	if s.redis == nil {
		return listing.String()
	}
	names, err := s.redis.Strings("KEYS", s.prefix+":*")
	must(s.t, err)
	for _, name := range slices.Sorted(slices.Values(names)) {
		// The one key that is no hash is the due index, which changes only together with a job.
		reply, err := s.redis.Do("HGETALL", name)
		if err != nil {
			fmt.Fprintln(&listing, name)
			continue
		}
		fields, _ := reply.AsStrMap()
		// What a deleted record leaves is its receipts, which expire by themselves.
		reply, err = s.redis.Do("PTTL", name)
		must(s.t, err)
		const persistent = -1
		if ttl, _ := reply.AsInt64(); fields["data"] == "" && ttl != persistent {
			continue
		}
		fmt.Fprintln(&listing, name)
		for _, field := range slices.Sorted(maps.Keys(fields)) {
			fmt.Fprintf(&listing, "%s %q\n", field, fields[field])
		}
	}
	return listing.String()
}

// changesNothing checks that an action leaves the sandbox and its store as they were.
func (s *sandbox) changesNothing(action func()) {
	s.t.Helper()
	before := s.fingerprint()
	action()
	if after := s.fingerprint(); after != before {
		s.t.Fatalf("the sandbox changed from\n%s\nto\n%s", before, after)
	}
}
