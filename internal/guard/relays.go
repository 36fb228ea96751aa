package guard

import (
	"io"
	"os"

	"guard/internal/keys"
	"guard/internal/output"
	"guard/internal/proc"
)

// openRelays decides where the command's output goes. With no relay, the command has the caller's own streams.
func (c *Call) openRelays(slot *keys.Slot) (relays []proc.Relay, err error) {
	relays = relayTo(c.Output)
	if c.Spec.OutputOnFailure {
		if c.held, err = output.Hold(c.Spec.OnSuccess != "" || c.Spec.OnFailure != ""); err != nil {
			return nil, err
		}
		relays = relayTo(c.held.File)
	}
	if slot.Holder().Logged {
		relays = c.openLog(slot)
	}
	if c.monitor != nil {
		for i := range relays {
			relays[i].Copies = append(relays[i].Copies, c.monitor)
		}
	}
	return relays, nil
}

// mostRelays bounds the number that openRelays returns.
func (c *Call) mostRelays() int {
	switch {
	case c.Request.Holder.Logged:
		return 2
	case c.Spec.OutputOnFailure || c.Output != nil:
		return 1
	}
	return 0
}

// relayTo sends stdout and stderr, in order, to one place. A file goes on being written if guard dies.
func relayTo(destination io.Writer) []proc.Relay {
	switch file := destination.(type) {
	case nil:
		return nil
	case *os.File:
		return []proc.Relay{{Stdout: true, Stderr: true, To: file}}
	}
	return []proc.Relay{{Stdout: true, Stderr: true, Copies: []io.Writer{destination}}}
}
