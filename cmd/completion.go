package cmd

import (
	"errors"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"guard/internal/inspect"
	"guard/internal/queue"
	"guard/internal/settings"
	"guard/internal/text"
)

// maxCompletions is more than anyone reads, and keeps the Tab key quick.
const maxCompletions = 1000

var errEnough = errors.New("enough completions")

func completionCommand() *cobra.Command {
	shells := []string{"bash", "zsh", "fish"}
	return &cobra.Command{
		Use:   "completion bash|zsh|fish",
		Short: "Print a shell's completion script",
		Long:  "It completes commands, flags, keys and job ids. The packages and make install put it in place for you.",
		Example: `  source <(guard completion bash)
  guard completion fish > ~/.config/fish/completions/guard.fish`,
		Args:      takes(1, 1),
		ValidArgs: shells,
		RunE: func(command *cobra.Command, args []string) error {
			switch shell, err := settings.Choice(shells...).Parse(args[0]); shell {
			case "bash":
				return command.Root().GenBashCompletionV2(os.Stdout, true)
			case "zsh":
				return command.Root().GenZshCompletion(os.Stdout)
			case "fish":
				return command.Root().GenFishCompletion(os.Stdout, true)
			default:
				return settings.BadValue("completion", args[0], err, "bash")
			}
		},
	}
}

// completeValues says what follows each of a command's flags, where the shell would offer file names.
func (a *app) completeValues(command *cobra.Command) {
	if command.ValidArgsFunction == nil && command.ValidArgs == nil && command.HasParent() && command.Args != nil {
		command.ValidArgsFunction = cobra.NoFileCompletions
	}
	words := func(choices ...string) cobra.CompletionFunc {
		return cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp)
	}
	command.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		var complete cobra.CompletionFunc
		switch placeholder := flag.Value.Type(); placeholder {
		case "bool", "DIR", "PATH", "STRING":
			return
		case "KEY":
			complete = a.completeKeys
		case "PERIOD":
			complete = words("minute", "hour", "day", "week", "month")
		default:
			// In "DUR|forever", the lower-case parts are words to type.
			complete = words(slices.DeleteFunc(strings.Split(placeholder, "|"), func(part string) bool { return part == strings.ToUpper(part) })...)
		}
		_ = command.RegisterFlagCompletionFunc(flag.Name, complete)
	})
}

func (a *app) completeOneKey(command *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return a.completeKeys(command, args, prefix)
}

func (a *app) completeKeys(command *cobra.Command, _ []string, prefix string) (found []string, _ cobra.ShellCompDirective) {
	if jobs, err := queue.Open(a.settings.Backend(), func(error) {}); err == nil {
		_ = a.overview(jobs).Each(command.Context(), func(v inspect.KeyStatus) error {
			// Completion is a line for each word, so it cannot carry control characters.
			if key := v.Record.Key; strings.HasPrefix(key, prefix) && text.Escape(key) == key {
				found = append(found, key)
			}
			if len(found) == maxCompletions {
				return errEnough
			}
			return nil
		})
	}
	return found, cobra.ShellCompDirectiveNoFileComp
}

// completeTargets offers jobs, and then keys.
func (a *app) completeTargets(wanted func(queue.State) bool) cobra.CompletionFunc {
	return func(command *cobra.Command, named []string, prefix string) ([]string, cobra.ShellCompDirective) {
		found, directive := a.completeJobs(wanted)(command, named, prefix)
		if command.ValidateArgs(append(named, prefix)) == nil {
			keys, _ := a.completeKeys(command, named, prefix)
			found = append(found, slices.DeleteFunc(keys, func(key string) bool { return slices.Contains(named, key) })...)
		}
		return found, directive
	}
}

func (a *app) completeJobs(wanted func(queue.State) bool) cobra.CompletionFunc {
	return func(command *cobra.Command, named []string, prefix string) (found []string, _ cobra.ShellCompDirective) {
		if jobs, err := queue.Open(a.settings.Backend(), func(error) {}); err == nil && command.ValidateArgs(append(named, prefix)) == nil {
			_ = jobs.Each(command.Context(), func(job *queue.Job, _ time.Time) {
				id := job.Spec.ID
				if wanted(job.State()) && strings.HasPrefix(id, prefix) && !slices.Contains(named, id) && len(found) < maxCompletions {
					found = append(found, cobra.CompletionWithDesc(id, text.Escape(string(job.State())+", "+job.Spec.Call.Key)))
				}
			})
		}
		return found, cobra.ShellCompDirectiveNoFileComp
	}
}
