package cmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"

	"guard/internal/guard"
	"guard/internal/report"
	"guard/internal/rules"
	"guard/internal/section"
)

// openResult comes before anything runs. It does nothing in a keeper, whose acquire writes the result.
func (a *app) openResult(path string) error {
	if _, isKeeper := section.Script(); path == "" || path == "-" || isKeeper || a.resultPath != "" {
		return nil
	}
	a.resultPath = path
	// A named pipe waits for its reader.
	ctx, stopListening := a.listen().Interruptible(context.Background())
	defer stopListening()
	var file *report.ResultFile
	err := guard.Abandonable(ctx, func() (err error) {
		file, err = report.OpenResult(path)
		return err
	})
	if err != nil {
		return a.resultError(err)
	}
	a.result = file
	return nil
}

// end writes the result, and returns the status to exit with. If the result is lost, guard does not exit 0.
func (a *app) end(err error) int {
	end, summary := exitFor(err), a.summary
	if end.fault != nil {
		summary.Row.Outcome, summary.Row.ExitCode, summary.Error = rules.Errored, &end.status, end.fault.Error()
		// After a mistake in the flags, the parser may not have come as far as --result.
		_ = a.openResult(cmp.Or(a.settings.Result, ownWords().result))
	} else if summary.Row.Outcome == guard.NoRun {
		summary.Row.Outcome, summary.Row.ExitCode = rules.Cancelled, &end.status
	}
	section.Tell(summary)
	if a.result == nil {
		return end.now()
	}
	summary.Key = cmp.Or(summary.Key, a.settings.Key())
	if err := a.result.Write(summary); err != nil {
		report.Say(a.resultError(err).Error())
		end.status = cmp.Or(end.status, rules.StatusFault)
	}
	return end.now()
}

func (a *app) resultError(err error) error {
	// The error may name a draft, which the user knows nothing of.
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		err = cause.Err
	}
	return fmt.Errorf("--result: cannot write %s: %w", a.resultPath, err)
}
