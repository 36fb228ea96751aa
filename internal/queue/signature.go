package queue

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"strings"
	"time"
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

// encodeAndSign fixes the bytes of a job's spec. It also signs what will be left when the job has ended,
// since whoever ends it may have no secret, and a reschedule must not vouch for a record that a stranger wrote.
func (q Queue) encodeAndSign(job *Job) (err error) {
	if job.StoredSpec, err = json.Marshal(&job.Spec); err != nil || q.Secret == "" {
		return err
	}
	job.Signature, job.Variables = q.sign(job.StoredSpec), nil
	for _, entry := range job.Spec.Env {
		name, _, _ := strings.Cut(string(entry), "=")
		job.Variables = append(job.Variables, name)
	}
	ended := *job
	ended.end(Cancelled, "", time.Time{})
	ended.StoredSpec, err = json.Marshal(&ended.Spec)
	job.EndedSignature = q.signEnded(&ended)
	return err
}

// signEnded signs a text that is no JSON object, and so could never be passed off as a pending job's spec.
func (q Queue) signEnded(job *Job) string {
	names, _ := json.Marshal(job.Variables)
	return q.sign(append(names, job.StoredSpec...))
}

func (q Queue) verifyEnded(job *Job) error {
	switch {
	case q.Secret == "":
		return nil
	case job.EndedSignature == "":
		return errors.New("an older guard stored or ran it, and left no signature; use guard schedule")
	case !hmac.Equal([]byte(q.signEnded(job)), []byte(job.EndedSignature)):
		return errUnsigned
	}
	return nil
}

// Verify fails for a job that was not signed with this queue's secret.
func (q Queue) Verify(job *Job) error {
	if q.Secret != "" && !hmac.Equal([]byte(q.sign(job.StoredSpec)), []byte(job.Signature)) {
		return errUnsigned
	}
	return nil
}

// secretProof lets a scheduler see whether a worker has the same secret, without giving the secret away.
// It signs a text that is no JSON, and so could never be passed off as a job.
func (q Queue) secretProof(worker string) string {
	return q.sign([]byte("worker " + worker))
}
