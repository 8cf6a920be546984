package protocol

import (
	"encoding/json"
	"net/netip"
)

// This file is the traffic between a master and its remote probers, under
// /v1/probes/. It is not part of OpenCE's protocol, and games never use it.

// The bounds of a remote prober's requests.
const (
	DefaultLeaseJobs = 8
	MaxLeaseJobs     = 64
	MaxDropped       = 10_000   // packets of one sort that a request may report
	MaxSubmission    = 32 << 10 // bytes
)

// Worker is a prober's name. It is public, so its form has no room for an address.
type Worker string

// WorkerForm is the end of the error message for a name that is not Valid.
const WorkerForm = "must be 1 to 32 of a-z, 0-9, '-' and '_', starting with a letter or a digit"

// Valid reports whether w has the right form.
func (w Worker) Valid() bool { return Instance(w).Valid() }

// LeaseRequest is the body of POST /v1/probes/acquire. It is the worker's pulse too.
type LeaseRequest struct {
	Worker Worker `json:"worker"`
	Count  int    `json:"count,omitempty"`
	CutOff bool   `json:"cut_off,omitempty"`
	// The packets that it has dropped since its last request.
	Malformed int `json:"malformed,omitempty"`
	Stray     int `json:"stray,omitempty"`
}

// ParseLeaseRequest reads the body of POST /v1/probes/acquire.
func ParseLeaseRequest(body []byte) (LeaseRequest, error) {
	o := parseObject(body)
	r := LeaseRequest{
		Worker: o.worker(), Count: DefaultLeaseJobs, CutOff: o.boolean("cut_off"),
		Malformed: int(o.integer("malformed", 0, MaxDropped)), Stray: int(o.integer("stray", 0, MaxDropped)),
	}
	if o.has("count") {
		r.Count = int(o.integer("count", 1, MaxLeaseJobs))
	}
	return r, o.err
}

func (o *object) worker() Worker {
	o.require("worker")
	worker := Worker(o.text("worker"))
	if !worker.Valid() {
		o.refuse("worker", WorkerForm)
	}
	return worker
}

// Lease is the answer to a LeaseRequest. With no jobs, it has no token.
type Lease struct {
	OK         bool        `json:"ok"`
	Token      string      `json:"token,omitempty"`
	Expires    int64       `json:"expires,omitempty"`
	Jobs       []LeasedJob `json:"jobs"`
	MasterTime int64       `json:"master_time"`
}

// ProbeTarget is where a probe goes, and who must answer it.
type ProbeTarget struct {
	Address netip.AddrPort `json:"address,omitzero"` // none if the allowlist forbids it
	Key     PublicKey      `json:"public_key"`
}

// LeasedJob is one round of probes.
type LeasedJob struct {
	Server ServerID `json:"server_id"`
	ProbeTarget
	// Probe is the datagram. The master chose its nonce, so no older answer will do.
	Probe []byte `json:"probe"`
	// Reachable is set if the server answered its last round.
	Reachable bool `json:"reachable,omitempty"`
	// Witnesses are servers that answered recently. If they are silent too, the prober may be cut off.
	Witnesses []ProbeTarget `json:"witnesses,omitempty"`
}

// RoundResult is how a prober's round ended.
type RoundResult string

// The results.
const (
	RoundOK     RoundResult = "ok"
	RoundFailed RoundResult = "failed"
	RoundHeld   RoundResult = "held" // unanswered, by a prober that may itself be cut off
)

// Submission is the body of POST /v1/probes/submit.
type Submission struct {
	Worker  Worker         `json:"worker"`
	Token   string         `json:"token"`
	Results []LeasedResult `json:"results"`
}

// LeasedResult is the result of one LeasedJob.
type LeasedResult struct {
	Server  ServerID    `json:"server_id"`
	Result  RoundResult `json:"result"`
	Answer  []byte      `json:"answer,omitempty"`  // the server's datagram, with RoundOK
	Symptom string      `json:"symptom,omitempty"` // with RoundFailed
}

// ParseSubmission reads the body of POST /v1/probes/submit.
func ParseSubmission(body []byte) (Submission, error) {
	o := parseObject(body)
	s := Submission{Worker: o.worker(), Token: o.text("token")}
	o.require("token")
	o.require("results")
	if json.Unmarshal(o.fields["results"], &s.Results) != nil || len(s.Results) > MaxLeaseJobs {
		o.refuse("results", "must be up to %d objects, each with a server_id, a result, and any answer in base64",
			MaxLeaseJobs)
	}
	for _, r := range s.Results {
		if r.Result != RoundOK && r.Result != RoundFailed && r.Result != RoundHeld {
			o.refuse("results", `must each have the result "ok", "failed" or "held"`)
		}
	}
	return s, o.err
}

// Receipt is the answer to a Submission: how many results were taken, and how many ignored.
type Receipt struct {
	OK       bool `json:"ok"`
	Served   int  `json:"served"`
	Rejected int  `json:"rejected"`
}

// ProbingStatus is the body of GET /v1/probes/status.
type ProbingStatus struct {
	OK         bool          `json:"ok"`
	Due        int           `json:"due"`    // servers that wait for a probe's result
	Leased     int           `json:"leased"` // those of them that a remote prober has
	Served     int64         `json:"served"` // the sums of all receipts
	Rejected   int64         `json:"rejected"`
	Probers    []HealthPulse `json:"probers"`
	MasterTime int64         `json:"master_time"`
}
