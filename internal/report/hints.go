package report

import (
	"fmt"

	"guard/internal/guard"
	"guard/internal/keys"
	"guard/internal/rules"
)

const hintPrefix = "hint: "

// Hint says one line about a trap that cannot be an error, since scripts may rely on what it does.
func Hint(hint string) { Say(hintPrefix + hint) }

// refusalHints name the traps that may lie behind a refusal.
func refusalHints(spec guard.Spec, v keys.Verdict) (hints []string) {
	policy := v.Record.Policy
	hasQuota := len(policy.Limits) > 0 || policy.HasRate()
	if v.Reason == rules.Busy && len(v.Blockers) > 0 && hasQuota && policy.Concurrency == 1 && spec.Wait == 0 && !spec.CancelInProgress && !v.Nested {
		hints = append(hints, "a key runs one command at a time, whatever its quota; --concurrency allows more, and --wait stands in line")
	}
	if v.OtherDir != "" {
		hints = append(hints, fmt.Sprintf("this key comes from the command alone, and last ran in %s; give each directory its own --key", v.OtherDir))
	}
	return hints
}
