package cmd

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"guard/internal/settings"
)

// groupAnnotation names the heading under which help lists a flag.
const groupAnnotation = "group"

// addFlags makes a flag of each option.
func addFlags(set *pflag.FlagSet, options ...settings.Option) {
	for _, option := range options {
		if option.Switch != nil {
			set.BoolVarP(option.Switch, option.Name, option.Short, false, option.Help)
		} else {
			set.VarP(&value{option: option, set: set}, option.Name, option.Short, option.Help)
		}
		_ = set.SetAnnotation(option.Name, groupAnnotation, []string{cmp.Or(option.Group, "Flags")})
	}
}

// addCallFlags is addFlags for a command whose arguments are a program's.
func addCallFlags(command *cobra.Command, options ...[]settings.Option) {
	command.Flags().SetInterspersed(false)
	command.Flags().SortFlags = false
	addFlags(command.Flags(), slices.Concat(options...)...)
}

func jsonOption(asJSON *bool) settings.Option { return settings.Switch("json", asJSON, "Print JSON") }

// value adapts an option to pflag.
type value struct {
	option settings.Option
	set    *pflag.FlagSet
	// given are the texts that were assigned.
	given []string
}

// valueOf is nil if the command has no such flag, or it is a switch.
func valueOf(set *pflag.FlagSet, name string) *value {
	if flag := set.Lookup(name); flag != nil {
		v, _ := flag.Value.(*value)
		return v
	}
	return nil
}

func lastGiven(set *pflag.FlagSet, name string) string {
	if v := valueOf(set, name); v != nil && len(v.given) > 0 {
		return v.given[len(v.given)-1]
	}
	return ""
}

func (v *value) String() string { return "" }

func (v *value) Type() string { return v.option.Placeholder }

func (v *value) Set(text string) error {
	// With an unset variable after it, a flag swallows the next word.
	if looksLikeFlag(v.set, text) && slices.Contains(ownWords().values, text) {
		return errors.New("its value is missing (an unset variable?)")
	}
	// Otherwise "-key a" would be the key "ey".
	if long := v.option.Short + text; v.option.Short != "" && v.set.Lookup(long) != nil && slices.Contains(ownWords().flags, "-"+long) {
		return fmt.Errorf("-%s needs two dashes", long)
	}
	v.given = append(v.given, text)
	return v.option.Set(text)
}

func looksLikeFlag(set *pflag.FlagSet, word string) bool {
	if long, ok := strings.CutPrefix(word, "--"); ok {
		name, _, _ := strings.Cut(long, "=")
		return long == "" || set.Lookup(name) != nil
	}
	return len(word) == 2 && word[0] == '-' && set.ShorthandLookup(word[1:]) != nil
}

// words are those of guard's own part of the command line: its flags, and the values that stand apart from theirs.
type words struct {
	flags, values []string
	// result is the value of --result.
	result string
}

// ownWords tells what pflag does not: how a value was written. It stops where the guarded command begins.
func ownWords() (own words) {
	command, args, _ := Tree().Find(os.Args[1:])
	command.InitDefaultHelpFlag()
	set := command.Flags()
	for i := 0; i < len(args) && args[i] != "--"; i++ {
		if isFlag := len(args[i]) > 1 && args[i][0] == '-'; isFlag {
			own.flags = append(own.flags, args[i])
		} else if set.Lookup(settings.ScriptOption) != nil && (i == 0 || !isUnknownFlag(set, args[i-1]) || !slices.Contains(args, "--")) {
			break
		}
		if flag := endingFlag(set, args[i]); flag != nil && flag.NoOptDefVal == "" && i+1 < len(args) {
			i++
			own.values = append(own.values, args[i])
			if flag.Name == "result" && !looksLikeFlag(set, args[i]) {
				own.result = args[i]
			}
		} else if path, ok := strings.CutPrefix(args[i], "--result="); ok && set.Lookup("result") != nil {
			own.result = path
		}
	}
	return own
}

// isUnknownFlag spots a mistyped flag, whose next word is its value if a "--" follows.
func isUnknownFlag(set *pflag.FlagSet, word string) bool {
	name, isLong := strings.CutPrefix(word, "--")
	return isLong && !strings.Contains(name, "=") && set.Lookup(name) == nil
}

// endingFlag is the flag with which a word ends, as in "--log" and "-qk". It is nil if the word ends with a value, or is no flag.
func endingFlag(set *pflag.FlagSet, word string) (flag *pflag.Flag) {
	if long, isLong := strings.CutPrefix(word, "--"); isLong {
		return set.Lookup(long)
	}
	for i := 1; i < len(word) && word[0] == '-'; i++ {
		if flag = set.ShorthandLookup(word[i : i+1]); flag == nil || flag.NoOptDefVal == "" && i < len(word)-1 {
			return nil
		}
	}
	return flag
}
