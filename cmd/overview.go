package cmd

import (
	"context"
	"errors"

	"guard/internal/inspect"
	"guard/internal/keys"
	"guard/internal/queue"
	"guard/internal/report"
)

// overview adds the keys of the settings to those of a store. A mistake in one key's table is only a warning.
func (a *app) overview(jobs queue.Queue) inspect.Overview {
	configured, err := a.settings.ConfiguredKeys()
	if err != nil {
		jobs.Warn(err)
	}
	return inspect.Overview{Queue: jobs, Configured: configured, Expectation: a.settings.Expectations()}
}

// failOnWarning returns a queue whose warnings also set an error. A record that could not be read must not pass for a healthy or an idle one.
func failOnWarning(jobs queue.Queue, doubt *error, message string) queue.Queue {
	jobs.Warn = func(err error) {
		report.Warn(err)
		*doubt = errors.New(message)
	}
	return jobs
}

func keysOf(ctx context.Context, selection inspect.Selection) report.Keys {
	return func(visit func(inspect.KeyStatus) error) error { return selection.Each(ctx, visit) }
}

// isKnown reports whether a key with no record exists all the same.
func (a *app) isKnown(ctx context.Context, jobs queue.Queue, key string) bool {
	return a.overview(jobs).Knows(ctx, key)
}

// unlessKnown drops the error of a missing record, for a key that guard status would list.
func (a *app) unlessKnown(ctx context.Context, jobs queue.Queue, key string, err error) error {
	if errors.Is(err, keys.ErrNoKey) && a.isKnown(ctx, jobs, key) {
		return nil
	}
	return err
}
