package settings

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"guard/internal/text"
)

// splitVariables parts the values of --env into those that it sets, and those of the caller's that it sends with a job.
func (s *Settings) splitVariables() (set, sent []text.Raw) {
	for _, entry := range s.variables {
		if strings.Contains(entry, "=") {
			set = append(set, text.Raw(entry))
		} else if value, isSet := os.LookupEnv(entry); isSet {
			sent = append(sent, text.Raw(entry+"="+value))
		}
	}
	return set, sent
}

// checkSent refuses a job that is to be sent a variable that the caller lacks.
func (s *Settings) checkSent() error {
	for _, entry := range s.variables {
		if _, isSet := os.LookupEnv(entry); !isSet && !strings.Contains(entry, "=") {
			return fmt.Errorf("--env %q: no such variable is exported; to set one, write --env NAME=VALUE", cut(entry, maxEchoedValue))
		}
	}
	return nil
}

// addVariables adds configured variables to those of the flags, which replace only a variable of the same name.
func (s *Settings) addVariables(configured []string) {
	byFlags := s.variables
	for _, written := range configured {
		entry, _ := parseVariable(written)
		if !slices.ContainsFunc(byFlags, func(other string) bool { return nameOf(other) == nameOf(entry) }) {
			s.variables = append(s.variables, entry)
		}
	}
}

func nameOf(entry string) string {
	name, _, _ := strings.Cut(entry, "=")
	return name
}
