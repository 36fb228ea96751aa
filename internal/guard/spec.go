package guard

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"guard/internal/keys"
	"guard/internal/proc"
	"guard/internal/rules"
	"guard/internal/state"
	"guard/internal/text"
)

// Forever is the Wait that never gives up.
const Forever = state.Forever

// Spec is one call, as its flags describe it. A scheduled job stores it.
type Spec struct {
	// Key is derived from the command if it is empty.
	Key string `json:"key"`
	// Derived says, for such a key, where the call came from.
	Derived rules.Origin `json:"derived,omitzero"`
	// linkKey, unless empty, is the key that would be derived if no link in the program's path were followed.
	linkKey string
	// Args is the command, unless Script is.
	Args   []text.Raw `json:"args,omitempty"`
	Script text.Raw   `json:"script,omitempty"`

	// Shell, unless empty, runs Script and the hooks in place of /bin/sh.
	Shell []text.Raw `json:"shell,omitempty"`
	// Dir, unless empty, is the directory of the command and its hooks. It is absolute, as EnvFiles are.
	Dir text.Raw `json:"dir,omitempty"`
	// Env has the NAME=VALUE entries of --env, which outrank those in EnvFiles.
	Env      []text.Raw `json:"env,omitempty"`
	EnvFiles []text.Raw `json:"env_files,omitempty"`
	// Sent has, as NAME=VALUE, the caller's variables that --env NAME sends with a job. The job keeps them with its secrets.
	Sent []text.Raw `json:"-"`

	Policy    rules.Policy  `json:"policy"`
	LockFiles []text.Raw    `json:"lock_files,omitempty"`
	Wait      time.Duration `json:"wait_ns,omitempty"`
	Jitter    time.Duration `json:"jitter_ns,omitempty"`

	Timeout         time.Duration `json:"timeout_ns,omitempty"`
	KillAfter       time.Duration `json:"kill_after_ns"`
	Retries         int           `json:"retries,omitempty"`
	RetryDelay      time.Duration `json:"retry_delay_ns"`
	OutputOnFailure bool          `json:"output_on_failure,omitempty"`

	OnSuccess   Hooks         `json:"on_success,omitempty"`
	OnFailure   Hooks         `json:"on_failure,omitempty"`
	OnRejected  Hooks         `json:"on_rejected,omitempty"`
	Alert       Hooks         `json:"alert,omitempty"`
	AlertAfter  int           `json:"alert_after,omitempty"`
	HookTimeout time.Duration `json:"hook_timeout_ns"`

	RejectExit   int      `json:"reject_exit"`
	RejectOutput text.Raw `json:"reject_output,omitempty"`
	Quiet        bool     `json:"quiet,omitempty"`
	Verbose      bool     `json:"verbose,omitempty"`

	Cost        int            `json:"cost,omitempty"`
	Slots       int            `json:"slots,omitempty"`
	ExpectEvery *time.Duration `json:"expect_every_ns,omitempty"`
	AndKeys     []keys.Claim   `json:"and_keys,omitempty"`

	Force            bool `json:"force,omitempty"`
	CancelInProgress bool `json:"cancel_in_progress,omitempty"`
	Join             bool `json:"join,omitempty"`
	Log              bool `json:"log,omitempty"`
	KeepStdin        bool `json:"keep_stdin,omitempty"`

	// SuccessExit are the statuses besides 0 that count as success.
	SuccessExit []int `json:"success_exit,omitempty"`
	// SkipOn is what --skip-on lists.
	SkipOn Skips `json:"skip_on,omitzero"`
	// RetryOn, unless empty, are the only statuses that are retried, with RetryOnTimeout for a timeout.
	RetryOn []int `json:"retry_on,omitempty"`
	// RetryDelayMax, if set, is where the doubling of RetryDelay stops.
	RetryDelayMax *time.Duration `json:"retry_delay_max_ns,omitempty"`
	// Signal is what a timeout or a cancel sends first. Zero means TERM.
	Signal syscall.Signal `json:"signal,omitempty"`
	// Ping is the URL of a monitor, which is a secret, or else "file:" and the path of a file that holds it.
	Ping       string `json:"ping,omitempty"`
	PingOutput bool   `json:"ping_output,omitempty"`
}

// Hooks are the command strings of one hook flag, which run in order.
type Hooks []text.Raw

// Skips are the refusals, and the statuses of the command, that end a call with status 0 and as neither a success nor a failure.
type Skips struct {
	Reasons  []rules.Reason `json:"reasons,omitempty"`
	Statuses []int          `json:"statuses,omitempty"`
}

// Scripts lists every command string of the call.
func (s Spec) Scripts() []text.Raw {
	return slices.Concat(Hooks{s.Script}, s.OnSuccess, s.OnFailure, s.OnRejected, s.Alert)
}

// RetryOnTimeout stands for a timeout among statuses.
const RetryOnTimeout = -1

// Request is what the call asks of its key, but for who is asking.
func (s Spec) Request() keys.Request {
	request := keys.Request{
		Claim:   keys.Claim{Key: s.Key, Policy: s.Policy, Cost: s.Cost, Slots: s.Slots, ExpectEvery: s.ExpectEvery},
		AndKeys: s.AndKeys, LockFiles: text.Convert[string](s.LockFiles),
		Timeout: s.Timeout, MaxWait: s.Wait, Force: s.Force, Supersede: s.CancelInProgress, Join: s.Join, Origin: s.Derived, SkipOn: s.SkipOn.Reasons,
	}
	if len(s.Alert) > 0 {
		request.AlertAfter = max(s.AlertAfter, 1)
	}
	request.Holder.Signal, request.Holder.KillAfter, request.Holder.Logged = s.Signal, s.KillAfter, s.Log
	if s.linkKey != "" {
		// It lasts only as long as the run, which must not overlap itself when a deployment moves the link.
		request.AndKeys = append(slices.Clip(s.AndKeys), keys.Claim{Key: s.linkKey, Policy: rules.Policy{Concurrency: s.Policy.Concurrency}, Slots: s.Slots})
	}
	if s.Join {
		request.Policy.ForgetAfter = max(s.Policy.ForgetAfter, joinersGrace)
	}
	return request
}

// Argv is the command as it will be started.
func (s Spec) Argv() []string {
	if s.Script != "" {
		return s.argvOf(string(s.Script))
	}
	return text.Convert[string](s.Args)
}

func (s Spec) argvOf(script string) []string {
	if len(s.Shell) > 0 {
		return proc.WithShell(text.Convert[string](s.Shell), script)
	}
	return proc.Split(script)
}

// CommandLine is the command as a shell would read it.
func (s Spec) CommandLine() string {
	if s.Script != "" {
		return string(s.Script)
	}
	words := make([]string, len(s.Args))
	for i, arg := range s.Args {
		words[i] = text.Quote(string(arg))
	}
	return strings.Join(words, " ")
}

// Resolve finds the command and, if need be, derives the key. The key is set even if the command cannot start.
func (s *Spec) Resolve() (proc.Program, error) {
	where, placeErr := s.readPlace()
	program, err := where.Find(s.Argv())
	if s.Key == "" {
		s.derive(where, program)
	}
	if interpreter := proc.Interpreter(string(s.Script)); interpreter != nil {
		program, err = where.Find(interpreter)
	}
	return program, cmp.Or(placeErr, err)
}

func programName(path string) string {
	const maxLength = 100
	name := filepath.Base(path)
	return strings.TrimSpace(strings.ToValidUTF8(name[:min(len(name), maxLength)], "_"))
}
