package queue

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"guard/internal/guard"
	"guard/internal/output"
	"guard/internal/state"
)

// A job's kept stdin is a private file beside its record. On a store that spans hosts it is part of the spec, and so is signed.
const (
	inputName      = "stdin"
	maxSharedInput = 1 << 20
)

func inputOf(id string) state.Output { return state.Output{Ref: jobRef(id), Name: inputName} }

// readInput takes a job's stdin, unless its call already has. On a store that spans hosts it goes into the spec.
func (q Queue) readInput(ctx context.Context, spec *JobSpec, input *guard.Input) (_ *guard.Input, err error) {
	var most int64
	if q.Store.Traits().ManyHosts {
		most = maxSharedInput
	}
	if input == nil {
		if input, err = guard.TakeInput(ctx, spec.Call.KeepStdin, most); err != nil {
			return nil, err
		}
	}
	spec.InputSize, spec.InputInherited = input.Size, input.Inherited
	switch {
	case most == 0 || input.Size == 0:
	case input.Size > most:
		err = errors.New("on Redis, a job's stdin may have at most 1 MiB; put the input where the workers can read it")
	default:
		spec.Input, err = io.ReadAll(input.Copy)
	}
	return input, err
}

// storeInput makes a job's stdin durable, before its record is written.
func (q Queue) storeInput(ctx context.Context, spec JobSpec, input *guard.Input) error {
	if spec.InputSize == 0 || spec.Input != nil {
		return nil
	}
	if snapshot, err := q.Store.Read(ctx, jobRef(spec.ID)); err != nil || snapshot.Data != nil {
		return cmp.Or(err, errIDTaken)
	}
	file, err := q.Store.OpenOutput(inputOf(spec.ID))
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.Copy(file, io.NewSectionReader(input.Copy, 0, spec.InputSize))
	if err = cmp.Or(err, file.Sync(), syncDir(filepath.Dir(file.Name()))); err != nil {
		return fmt.Errorf("cannot keep the input on stdin: %w", err)
	}
	return nil
}

func syncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	defer dir.Close()
	return dir.Sync()
}

// dropInput erases the stdin of a job that was not stored after all.
func (q Queue) dropInput(ctx context.Context, id string) {
	_, _ = state.UpdateOne(context.WithoutCancel(ctx), q.Store, jobRef(id), func(snapshot state.Snapshot) (state.Change, error) {
		return state.Change{Delete: snapshot.Data == nil}, nil
	})
}

// OpenInput opens a job's stdin.
func (q Queue) OpenInput(spec JobSpec) (*os.File, error) {
	if len(spec.Input) > 0 {
		file, err := output.TempFile("the job's stdin", false)
		if err == nil {
			_, err = file.Write(spec.Input)
		}
		if err == nil {
			_, err = file.Seek(0, io.SeekStart)
		}
		return file, err
	}
	if spec.InputInherited {
		// Every read fails, so that a command which needs input does not take an empty one for it.
		return os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	}
	if spec.InputSize == 0 {
		return os.Open(os.DevNull)
	}
	file, err := q.Store.OpenOutput(inputOf(spec.ID))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || info.Size() != spec.InputSize {
		return nil, cmp.Or(err, fmt.Errorf("its kept stdin is no longer the %d bytes that were stored", spec.InputSize))
	}
	// The command gets it for reading only.
	return os.Open(file.Name())
}
