package guard

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// A change here would let two releases run the same command side by side.
func TestDerivedKeysNeverChange(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		path string
		args []string
		want string
	}{
		{"/no/such/backup.sh", nil, "backup.sh-da37bb10"},
		{"/no/./such//backup.sh", nil, "backup.sh-da37bb10"},
		{"/no/other/backup.sh", nil, "backup.sh-71e33306"},
		{"/no/such/backup.sh", []string{""}, "backup.sh-ede105c4"},
		{"/no/such/backup.sh", []string{"a", "b"}, "backup.sh-a5dbd452"},
		{"/no/such/backup.sh", []string{"a b"}, "backup.sh-5ea86808"},
		{"/no/such/caf\xe9", []string{"\xff"}, "caf_-7831d320"},
		{"/no/such/" + strings.Repeat("x", 200), nil, strings.Repeat("x", 100) + "-7b5784c5"},
	} {
		_, path := absolutePaths(c.path)
		if got, _ := deriveKey(path, c.args); got != c.want {
			t.Errorf("deriveKey(%q, %q) = %q, want %q", c.path, c.args, got, c.want)
		}
	}
}

func TestDerivedKeyFollowsLinksInTheDirectoryButNotInTheName(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	must(t, os.Mkdir(filepath.Join(dir, "real"), 0o700))
	must(t, os.Symlink("real", filepath.Join(dir, "link")))
	must(t, os.WriteFile(filepath.Join(dir, "real", "box"), nil, 0o600))
	must(t, os.Symlink("box", filepath.Join(dir, "real", "ls")))
	keyOf := func(name string) string {
		_, path := absolutePaths(filepath.Join(dir, name))
		key, _ := deriveKey(path, nil)
		return key
	}
	if keyOf("link/box") != keyOf("real/box") || !strings.HasPrefix(keyOf("real/ls"), "ls-") {
		t.Errorf("got %s, %s and %s", keyOf("link/box"), keyOf("real/box"), keyOf("real/ls"))
	}
}
