package redisstore

import (
	"fmt"
	"net/url"
	"strings"

	"guard/internal/state"
)

// layout names the keys and channels under one prefix.
type layout struct {
	prefix string
}

// queueTag puts every job in the due index's cluster slot, so that one script can change both.
const queueTag = ":{queue}:"

func newLayout(prefix string) layout { return layout{prefix: escape(prefix)} }

// record names a hash. Only these braces are unescaped, so no prefix and name can spell another pair's key.
func (l layout) record(ref state.Ref) string {
	if ref.Kind == state.Jobs {
		return l.family(ref.Kind) + escape(ref.Name)
	}
	return l.family(ref.Kind) + escape(ref.Name) + "}"
}

// ref is the inverse of record.
func (l layout) ref(kind state.Kind, key string) state.Ref {
	name, _ := url.PathUnescape(strings.TrimSuffix(strings.TrimPrefix(key, l.family(kind)), "}"))
	return state.Ref{Kind: kind, Name: name}
}

// family is how the keys of one kind start.
func (l layout) family(kind state.Kind) string {
	if kind == state.Jobs {
		return l.prefix + queueTag + string(kind) + ":"
	}
	return l.prefix + ":" + string(kind) + ":{"
}

// pattern matches the keys of one kind in a SCAN.
func (l layout) pattern(kind state.Kind) string {
	literal := strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`, `]`, `\]`)
	return literal.Replace(l.family(kind)) + "*"
}

func (l layout) dueIndex() string { return l.prefix + queueTag + "agenda" }

// list names a sorted set of job ids, each scored with the time until which it is kept.
func (l layout) list(name string) string { return l.prefix + queueTag + "lists:" + escape(name) }

// goneChannels, followed by a run's id, is the channel that announces its end.
func (l layout) goneChannels() string { return l.prefix + ":gone:" }

// turnChannels, followed by an id, is the channel on which a process hears of its turns.
func (l layout) turnChannels() string { return l.prefix + ":turn:" }

func (l layout) wakeupChannel(id string) string { return l.prefix + ":bell:" + id }

// escape percent-encodes what would change a key's slot, or garble a message that names it.
func escape(name string) string {
	var escaped strings.Builder
	for _, b := range []byte(name) {
		if b < ' ' || b == 0x7f || b == '%' || b == '{' || b == '}' {
			fmt.Fprintf(&escaped, "%%%02X", b)
		} else {
			escaped.WriteByte(b)
		}
	}
	return escaped.String()
}
