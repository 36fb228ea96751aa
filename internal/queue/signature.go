package queue

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
)

// SecretVariable holds the secret with which jobs on a shared store are signed.
const SecretVariable = "GUARD_QUEUE_SECRET"

var errUnsigned = errors.New("its signature does not match " + SecretVariable)

// sign is the HMAC of a stored spec and a line end. It is empty on files, where ownership protects jobs.
func (q Queue) sign(storedSpec []byte) string {
	if q.Secret == "" {
		return ""
	}
	mac := hmac.New(sha256.New, []byte(q.Secret))
	mac.Write(storedSpec)
	mac.Write([]byte("\n"))
	return hex.EncodeToString(mac.Sum(nil))
}

// Verify fails for a job that was not signed with this queue's secret.
func (q Queue) Verify(job *Job) error {
	if q.Secret != "" && !hmac.Equal([]byte(q.sign(job.StoredSpec)), []byte(job.Signature)) {
		return errUnsigned
	}
	return nil
}

// secretProof lets a scheduler see whether a worker has the same secret, without giving the secret away.
// It signs a spec that holds only the worker's id. Having no command, that could never be passed off as a job.
func (q Queue) secretProof(worker string) string {
	spec, _ := json.Marshal(JobSpec{ID: worker})
	return q.sign(spec)
}
