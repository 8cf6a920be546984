package protocol

import (
	"bytes"
	"crypto/ed25519"
	"encoding/hex"
	"slices"
)

const (
	probeMagic  = "OPCE-PROBE\x01"
	answerMagic = "OPCE-PROBE-ACK\x01"
	probeFields = idSize + len(Nonce{})
)

// Probe asks a game server to prove that it holds its publisher's key.
type Probe struct {
	Master KeyID
	Nonce  Nonce
}

// ProbeAnswer is a game server's reply to a Probe.
type ProbeAnswer struct {
	Probe
	Signature [ed25519.SignatureSize]byte
}

func (p Probe) encode(prefix string) []byte {
	return slices.Concat([]byte(prefix), p.Master.raw(), p.Nonce[:])
}

// Packet returns the probe's datagram.
func (p Probe) Packet() []byte { return p.encode(probeMagic) }

// Answer returns the reply of a server that holds key.
func (p Probe) Answer(key SecretKey) ProbeAnswer {
	return ProbeAnswer{p, [ed25519.SignatureSize]byte(key.Sign(p.encode("probe")))}
}

// Packet returns the answer's datagram.
func (a ProbeAnswer) Packet() []byte { return append(a.encode(answerMagic), a.Signature[:]...) }

// SignedBy reports whether key signed the answer.
func (a ProbeAnswer) SignedBy(key PublicKey) bool {
	return key.Verify(a.encode("probe"), a.Signature[:])
}

// ParseProbe reads a probe's datagram.
func ParseProbe(packet []byte) (Probe, bool) {
	fields, ok := bytes.CutPrefix(packet, []byte(probeMagic))
	if !ok || len(fields) != probeFields {
		return Probe{}, false
	}
	return readProbe(fields), true
}

// ParseProbeAnswer reads an answer's datagram, without checking its signature.
func ParseProbeAnswer(packet []byte) (ProbeAnswer, bool) {
	fields, ok := bytes.CutPrefix(packet, []byte(answerMagic))
	if !ok || len(fields) != probeFields+ed25519.SignatureSize {
		return ProbeAnswer{}, false
	}
	return ProbeAnswer{readProbe(fields), [ed25519.SignatureSize]byte(fields[probeFields:])}, true
}

func readProbe(fields []byte) Probe {
	return Probe{Master: KeyID(hex.EncodeToString(fields[:idSize])), Nonce: Nonce(fields[idSize:probeFields])}
}
