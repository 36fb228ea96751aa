package state

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// This is the one file that knows formats 1 and 2. Every field that it does not name means the same in format 3.

// members are those of a JSON object, as they were stored.
type members map[string]json.RawMessage

// encode cannot fail for what was decoded from JSON.
func encode[T any](value T) json.RawMessage {
	data, _ := json.Marshal(value)
	return data
}

// upgrade fills in the fields of a document that an older format kept elsewhere.
func upgrade(data []byte, document Document) error {
	var old struct {
		Last  members         `json:"last"`
		Logs  []members       `json:"logs"`
		Order json.RawMessage `json:"order"`
	}
	data = UpgradeLockFiles(data)
	if err := json.Unmarshal(data, &old); err != nil {
		return err
	} else if old.Order != nil {
		return upgradeJob(data, document)
	}
	for _, result := range append(old.Logs, old.Last) {
		if result == nil {
			continue
		}
		result["at"] = result["started_at"]
		if string(result["outcome"]) == `"failed"` && result["exit_code"] == nil {
			result["reason"] = encode("interrupted")
		}
	}
	if err := json.Unmarshal(data, document); err != nil {
		return err
	}
	return json.Unmarshal(encode(old), document)
}

// upgradeJob gathers a job's state, note and times into a result, and splits its order into one with secrets and one without.
func upgradeJob(data []byte, document Document) error {
	var job members
	var words struct{ State, Note string }
	if err := cmp.Or(json.Unmarshal(data, &job), json.Unmarshal(data, &words)); err != nil {
		return err
	}
	result := members{"at": job["started_at"], "finished_at": job["finished_at"], "exit_code": job["exit_code"], "host": job["host"], "detail": job["note"]}
	switch words.State {
	case "pending", "running":
		job["full_order"], job["order"] = job["order"], withoutSecrets(job["order"])
	case "succeeded", "failed", "expired":
		result["outcome"] = job["state"]
	case "cancelled":
		result["outcome"], result["reason"] = job["state"], job["state"]
		if strings.HasPrefix(words.Note, "replaced by") {
			result["reason"] = encode("replaced")
		}
	case "interrupted":
		result["outcome"], result["reason"] = encode("failed"), job["state"]
	default:
		return errors.New("it has no state")
	}
	job["result"] = encode(result)
	return json.Unmarshal(encode(job), document)
}

// withoutSecrets is an order as those formats left it when its job had ended. That was signed in advance, so every other byte stays.
func withoutSecrets(order []byte) json.RawMessage {
	var kept [][]byte
	decoder := json.NewDecoder(bytes.NewReader(order))
	_, err := decoder.Token()
	for err == nil && decoder.More() {
		var value json.RawMessage
		name, _ := decoder.Token()
		if err = decoder.Decode(&value); name == "spec" {
			value = withoutSecrets(value)
		}
		if name != "env" && name != "input" && name != "ping" {
			kept = append(kept, fmt.Appendf(nil, "%s:%s", encode(name), value))
		}
	}
	return fmt.Appendf(nil, "{%s}", bytes.Join(kept, []byte(",")))
}

// UpgradeLockFiles joins the two fields in which a key, or the call in a job's order, had its lock files, and makes a list of each hook.
// An order is signed, so it keeps its old form in a record of format 3, and whoever reads one calls this.
func UpgradeLockFiles(data []byte) []byte {
	if !bytes.Contains(data, []byte(`"lock_file":`)) && !bytes.Contains(data, []byte(`"on_`)) {
		return data
	}
	var object members
	var more []json.RawMessage
	if json.Unmarshal(data, &object) != nil {
		return data
	}
	if call := object["spec"]; call != nil {
		object["spec"] = UpgradeLockFiles(call)
	}
	if first := object["lock_file"]; first != nil {
		_ = json.Unmarshal(object["more_lock_files"], &more)
		object["lock_files"] = encode(slices.Insert(more, 0, first))
	}
	for _, name := range []string{"on_success", "on_failure", "on_rejected"} {
		if hook := object[name]; hook != nil && hook[0] != '[' {
			object[name] = encode([]json.RawMessage{hook})
		}
	}
	return encode(object)
}

// WithHolders is a key's record with other holders, and all else as it was, whatever its format.
func WithHolders[Holder any](data []byte, edit func(*Holder)) ([]byte, error) {
	var object members
	var holders []Holder
	if err := json.Unmarshal(data, &object); err != nil {
		return nil, err
	}
	err := json.Unmarshal(object["holders"], &holders)
	for i := range holders {
		edit(&holders[i])
	}
	object["holders"] = encode(holders)
	return encode(object), err
}
