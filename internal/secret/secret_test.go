package secret

import (
	"errors"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"guard/internal/text"
)

func saved(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestAnEnvFileGivesTheValuesThatWereMeant(t *testing.T) {
	t.Setenv("INHERITED", "1")
	for content, want := range map[string][]string{
		"":                                   nil,
		"# a\n; b=c\n\n \t\n  #D=e":          nil,
		"P=pa#ss\nQ=a$B\nR=#x\nS=":           {"P=pa#ss", "Q=a$B", "R=#x", "S="},
		"\ufeffA=1\r\nB=2\rC='3\r\n4'\r\n":   {"A=1", "B=2", "C=3\n4"},
		" A = b c=d== \t":                    {"A=b c=d=="},
		`A=it's "so"`:                        {`A=it's "so"`},
		"export\tA=1 # one\nexport=2":        {"A=1", "export=2"},
		"A=1\nexport A\nINHERITED":           {"A=1"},
		`A='a #b\' # c`:                      {`A=a #b\`},
		`A="a\"b\\c\$d\n$E"`:                 {`A=a"b\c$d\n$E`},
		"A=\"a\\\nb\nc\"\nB=2":               {"A=ab\nc", "B=2"},
		`A='it'\''s'` + "\n" + `B='a'"'"'b'`: {"A=it's", "B=a'b"},
		"A='$A'\nB=$BB\nc.d-e=caf\xe9":       {"A=$A", "B=$BB", "c.d-e=caf\xe9"},
	} {
		if got, err := Variables(saved(t, content)); err != nil || !slices.Equal(got, want) {
			t.Errorf("%q gives %q (%v), want %q", content, got, err, want)
		}
	}
}

func TestADoubtfulLineIsRefusedAndNotQuoted(t *testing.T) {
	for line, want := range map[string]string{
		"P=hush #hush":         "comment",
		"P= # hush":            "comment",
		`P=hush\hush`:          "backslash",
		"P=hush\\\nhush":       "backslash",
		"export P=hush Q=hush": "a shell",
		"P=hush; export P":     "a shell",
		"P='hush'hush":         "closing quote",
		"P='hush'#hush":        "closing quote",
		"P=\"hush\nQ=\"hush\"": "closing quote",
		"P='hush":              "never closed",
		"P=\"hush\\":           "never closed",
		"hush":                 "NAME=VALUE",
		"P: hush":              "NAME=VALUE",
		"set P=hush":           "NAME=VALUE",
		"=hush":                "NAME=VALUE",
		"PATH=$PATH:/hush":     "nothing is expanded",
		`PATH="/hush:${PATH}"`: "nothing is expanded",
	} {
		path := saved(t, "A='1\n'\n"+line)
		_, err := Variables(path)
		if err == nil || !strings.HasPrefix(err.Error(), path+", line 3: ") || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hush") {
			t.Errorf("%q gives %v, want %q", line, err, want)
		}
	}
}

func TestQuotedValuesAreReadAsAShellReadsThem(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var content strings.Builder
	for i := range 500 {
		value := make([]byte, random.IntN(8))
		for j := range value {
			const alphabet = "an #$'\"\\`=;\n"
			value[j] = alphabet[random.IntN(len(alphabet))]
		}
		quoted := text.Quote(string(value))
		if i%2 == 0 {
			quoted = `"` + strings.NewReplacer(`"`, `\"`, `\`, `\\`, "$", `\$`, "`", "\\`").Replace(string(value)) + `"`
		}
		content.WriteString("export V=" + quoted + " # comment\n#print\n")
	}
	printed, err := exec.Command("/bin/sh", saved(t, strings.ReplaceAll(content.String(), "#print", `printf 'V=%s\0' "$V"`))).Output()
	got, readErr := Variables(saved(t, content.String()))
	if err != nil || readErr != nil || strings.Join(got, "\x00")+"\x00" != string(printed) {
		t.Errorf("guard reads %q (%v), and the shell %q (%v)", got, readErr, printed, err)
	}
}

func TestASecretIsOneLineOfARegularFile(t *testing.T) {
	if got, err := Resolve(Prefix + saved(t, "\ufeff\n hush \r\n\r\n")); got != "hush" || err != nil {
		t.Errorf("the secret is %q: %v", got, err)
	}
	pipe := filepath.Join(t.TempDir(), "pipe")
	if err := syscall.Mkfifo(pipe, 0o600); err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]string{
		saved(t, "\n"): "one line", saved(t, "hush\nhush"): "one line", saved(t, "h\x00u\x00"): "UTF-16",
		saved(t, strings.Repeat("x", maxSize+1)): "100,000", pipe: "regular", "/dev/zero": "regular", pipe + "x": "no such file",
	} {
		if _, err := Resolve(Prefix + path); !errors.Is(err, ErrUnreadable) || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hush") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
