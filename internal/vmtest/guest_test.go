// Package vmtest tries the deb under a real systemd, in a Debian guest that has no network device. "make test-vm" runs it.
//
// All tests share one guest and run one after another; each begins with scene(t), and can be chosen with -run.
// A test waits for an event with until. To let time pass, it sets the guest's clock.
package vmtest

import (
	"bufio"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"
)

// patience is how long a test waits for the guest before it fails. Emulation on a busy machine is very slow.
const patience = 5 * time.Minute

// guest is the one machine. It is nil until a test needs it.
var guest *machine

type machine struct {
	// image has the kernel and the pristine disk, and dir has this run's copy of the disk.
	image, dir string
	qemu       *exec.Cmd
	requests   io.Writer
	// answers is closed when qemu has exited.
	answers chan string
}

func TestMain(m *testing.M) {
	status := m.Run()
	if guest != nil {
		guest.cutPower()
		_ = os.RemoveAll(guest.dir)
	}
	os.Exit(status)
}

func host(args ...string) error {
	if output, err := exec.Command(args[0], args[1:]...).CombinedOutput(); err != nil {
		return fmt.Errorf("%q: %w\n%s", args, err, output)
	}
	return nil
}

// cachedImage builds the image, unless there is one from the same scripts.
func cachedImage() (string, error) {
	recipe, recipeErr := os.ReadFile("testdata/image.sh")
	agent, agentErr := os.ReadFile("testdata/agent.sh")
	image, err := filepath.Abs(fmt.Sprintf("../../build/vm/%.6x", sha256.Sum256(append(recipe, agent...))))
	if err := errors.Join(recipeErr, agentErr, err); err != nil {
		return "", err
	}
	if _, err := os.Stat(image); err == nil {
		return image, nil
	} else if os.Geteuid() != 0 {
		return image, host("sudo", "testdata/image.sh", image)
	}
	return image, host("testdata/image.sh", image)
}

// prepare boots a fresh copy of the image, and hands it the deb and the tests' programs as a tar file on a second disk.
func (m *machine) prepare(deb string) (err error) {
	if m.image, err = cachedImage(); err != nil {
		return err
	}
	if m.dir, err = os.MkdirTemp("", "guard-vm-"); err != nil {
		return err
	}
	err = errors.Join(
		host("cp", "--sparse=always", m.image+"/disk", m.dir+"/disk"),
		host("cp", deb, m.dir+"/guard.deb"),
		host("tar", "-cf", m.dir+"/files", "-C", "testdata", "bin", "setup.sh", "-C", m.dir, "guard.deb"))
	if err == nil {
		err = m.boot(time.Now())
	}
	if err != nil {
		return err
	}
	output, status, err := m.run("tar -xf /dev/vdb --no-same-owner -C /usr/local; sh /usr/local/setup.sh")
	if status != 0 {
		return fmt.Errorf("setting up the guest: status %d\n%s", status, output)
	}
	return err
}

// boot starts the guest with its clock at this time, and returns when it has reached multi-user.target.
func (m *machine) boot(clock time.Time) error {
	m.qemu = exec.Command("nice", "-n", "10", "qemu-system-x86_64", "-accel", "tcg", "-smp", "1", "-m", "768",
		"-nodefaults", "-nic", "none", "-display", "none", "-no-reboot", "-device", "virtio-rng-pci",
		"-rtc", "base="+clock.UTC().Format("2006-01-02T15:04:05"),
		"-kernel", m.image+"/kernel", "-initrd", m.image+"/initrd", "-append", "root=/dev/vda rw console=ttyS0 quiet mitigations=off",
		// A power cut loses what the guest has not written out. What it has need not reach the host's disk.
		"-drive", "if=virtio,format=raw,cache=unsafe,file="+m.dir+"/disk", "-drive", "if=virtio,format=raw,readonly=on,file="+m.dir+"/files",
		"-serial", "file:"+m.dir+"/console", "-serial", "stdio")
	m.qemu.Stderr = os.Stderr
	requests, requestErr := m.qemu.StdinPipe()
	output, outputErr := m.qemu.StdoutPipe()
	if err := errors.Join(requestErr, outputErr, m.qemu.Start()); err != nil {
		return err
	}
	answers := make(chan string)
	m.requests, m.answers = requests, answers
	go func() {
		defer close(answers)
		for lines := bufio.NewReader(output); ; {
			line, err := lines.ReadString('\n')
			if err != nil {
				return
			}
			answers <- strings.TrimSpace(line)
		}
	}()
	_, err := m.answer()
	return err
}

var errOff = errors.New("the guest is off")

func (m *machine) answer() (string, error) {
	err := errOff
	select {
	case line, isOn := <-m.answers:
		if isOn {
			return line, nil
		}
	case <-time.After(patience + time.Minute):
		// A late answer would be taken for that of the next request.
		m.cutPower()
		err = errors.New("the guest does not answer")
	}
	console, _ := os.ReadFile(m.dir + "/console")
	return "", fmt.Errorf("%w; its console shows:\n%s", err, console)
}

// run has root's bash run a script, which stops at the first command that fails.
func (m *machine) run(script string) (output string, status int, err error) {
	if m.qemu == nil {
		return "", 0, errOff
	}
	_, _ = fmt.Fprintln(m.requests, base64.StdEncoding.EncodeToString([]byte(script)))
	line, err := m.answer()
	if err != nil {
		return "", 0, err
	}
	number, encoded, _ := strings.Cut(line, " ")
	status, statusErr := strconv.Atoi(number)
	decoded, err := base64.StdEncoding.DecodeString(encoded)
	return strings.TrimSpace(string(decoded)), status, errors.Join(statusErr, err)
}

func (m *machine) cutPower() {
	if m.qemu != nil && m.qemu.Process != nil {
		_ = m.qemu.Process.Kill()
		_ = m.qemu.Wait()
	}
	m.qemu = nil
}

func (m *machine) shutDown() error {
	defer m.cutPower()
	_, _, err := m.run("systemctl reboot")
	for err == nil {
		_, err = m.answer()
	}
	if errors.Is(err, errOff) {
		return nil
	}
	return err
}
