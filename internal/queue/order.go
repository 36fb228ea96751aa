package queue

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"guard/internal/secret"
	"guard/internal/text"
)

// SecretVariable holds the secret with which jobs on a shared store are signed and encrypted.
const SecretVariable = "GUARD_QUEUE_SECRET"

var errUnsigned = errors.New("its signature does not match " + SecretVariable)

// orders are a job's spec as it is stored. Those bytes are what is signed, so nobody encodes them anew without the secret.
type orders struct {
	// Order lacks the secrets: the variables, the input and the monitor's URL. It stays when the job has ended.
	Order json.RawMessage `json:"order"`
	// Variables are the names of those that --env NAME sent. OrderSignature covers them and Order, so that
	// guard reschedule never vouches for an ended job that a stranger wrote.
	Variables      []string `json:"variables,omitempty"`
	OrderSignature string   `json:"ended_signature,omitempty"`
	// SealedEnv has the values of --env NAME=VALUE, on a shared store. They are flags, and so stay for guard reschedule.
	SealedEnv []byte `json:"sealed_env,omitempty"`

	// A job that may still run has the whole spec too: as FullOrder on files, where ownership protects it, and otherwise as SealedOrder.
	// A job that guard 0.2 left on Redis has FullOrder with a Signature.
	FullOrder   json.RawMessage `json:"full_order,omitempty"`
	SealedOrder []byte          `json:"sealed_order,omitempty"`
	Signature   string          `json:"signature,omitempty"`
}

// seal turns a spec, secrets included, into its orders.
func (q Queue) seal(spec JobSpec) (o orders, err error) {
	if o.FullOrder, err = json.Marshal(&spec); err != nil {
		return o, err
	}
	assigned := spec.Call.Env
	if q.Secret != "" {
		for _, entry := range spec.Env {
			name, _, _ := strings.Cut(string(entry), "=")
			o.Variables = append(o.Variables, name)
		}
		spec.Call.Env = nil
	}
	spec.Env, spec.Input = nil, nil
	if !strings.HasPrefix(spec.Call.Ping, secret.Prefix) {
		spec.Call.Ping = ""
	}
	if o.Order, err = json.Marshal(&spec); err != nil || q.Secret == "" {
		return o, err
	}
	aead, err := q.cipher()
	if err != nil {
		return o, err
	}
	env, err := json.Marshal(assigned)
	o.FullOrder, o.SealedOrder, o.SealedEnv = nil, aead.Seal(nil, nil, o.FullOrder, o.Order), aead.Seal(nil, nil, env, o.Order)
	o.OrderSignature = q.signOrder(o)
	return o, err
}

// assignedEnv is the job's --env NAME=VALUE, also after it has ended.
func (q Queue) assignedEnv(job *Job) (env []text.Raw, err error) {
	if job.SealedEnv == nil {
		return job.Spec.Call.Env, nil
	}
	aead, err := q.cipher()
	if err != nil {
		return nil, err
	}
	plain, err := aead.Open(nil, nil, job.SealedEnv, job.Order)
	if err != nil {
		return nil, errUnsigned
	}
	err = json.Unmarshal(plain, &env)
	return env, err
}

// Unseal adds the secrets to a job's Spec. It fails for a job that was not stored with this queue's secret.
func (q Queue) Unseal(job *Job) error {
	order, id := job.FullOrder, job.Spec.ID
	if job.SealedOrder != nil {
		aead, err := q.cipher()
		if err != nil {
			return err
		}
		if order, err = aead.Open(nil, nil, job.SealedOrder, job.Order); err != nil || q.Secret == "" {
			return errUnsigned
		}
	} else if q.Secret != "" && !hmac.Equal([]byte(q.sign(order)), []byte(job.Signature)) {
		return errUnsigned
	}
	var spec JobSpec
	if err := spec.decode(order); err != nil {
		return err
	} else if spec.ID != id {
		return errUnsigned
	}
	job.Spec = spec
	return nil
}

// cipher is AES-256-GCM with random nonces, under a key that serves nothing else.
func (q Queue) cipher() (cipher.AEAD, error) {
	key, err := hkdf.Key(sha256.New, []byte(q.Secret), nil, "guard job order", 32)
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}

// sign is the HMAC of some bytes and a line end. It is empty on files.
func (q Queue) sign(data []byte) string {
	if q.Secret == "" {
		return ""
	}
	mac := hmac.New(sha256.New, []byte(q.Secret))
	mac.Write(data)
	mac.Write([]byte("\n"))
	return hex.EncodeToString(mac.Sum(nil))
}

// signOrder signs a text that is no JSON object, and so could never be passed off as a FullOrder.
func (q Queue) signOrder(o orders) string {
	names, _ := json.Marshal(o.Variables)
	return q.sign(slices.Concat(names, o.Order, o.SealedEnv))
}

func (q Queue) verifyOrder(job *Job) error {
	switch {
	case q.Secret == "":
		return nil
	case job.OrderSignature == "":
		return errors.New("an older guard stored or ran it, and left no signature; use guard schedule")
	case !hmac.Equal([]byte(q.signOrder(job.orders)), []byte(job.OrderSignature)):
		return errUnsigned
	}
	return nil
}

// secretID lets anyone see whether a job and a worker have the same secret, without giving the secret away.
// It signs a text that is no JSON, and so could never be passed off as a job.
func (q Queue) secretID() string { return q.sign([]byte("secret id")) }
