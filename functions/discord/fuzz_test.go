package discord

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"strings"
	"testing"

	"github.com/opence-serverless/master/shared/protocol"
)

func FuzzASeedAmidAnyTextIsNeverKept(f *testing.F) {
	beside := []string{"", "\n", "f", "0x", "==", "`", "\u200b", "key", "ed25519:", "ed25519:abc ",
		strings.Repeat("c", 64), "# public key: ed25519:" + strings.Repeat("ab", 32) + "\n"}
	for _, text := range beside {
		for where := range uint8(3) {
			f.Add(text, "", where)
			f.Add("ed25519:", text, where)
		}
	}
	f.Fuzz(func(t *testing.T, before, after string, where uint8) {
		seed := sha256.Sum256([]byte(before + after))
		key, digits := protocol.NewSecretKey(seed), hex.EncodeToString(seed[:])
		typed := draft{fieldKey: key.Public().String(), fieldProof: hex.EncodeToString(key.Sign([]byte("nonce")))}
		typed[[]field{fieldKey, fieldProof, fieldNote}[where%3]] = before + digits + after
		found, _, err := readKeyAndProof(typed, "nonce", nil)
		kept, _ := json.Marshal(typed)
		if err == nil || strings.Contains(string(kept)+err.Error()+found.String(), digits) {
			t.Fatalf("got %v, and kept %s", err, kept)
		}
	})
}

func FuzzAnyInteractionIsRoutedOrRefused(f *testing.F) {
	f.Add(`{"type":2,"data":{"name":"mod","options":[{"type":1,"name":"quota","options":[{"name":"servers","value":"x"}]}]}}`)
	f.Add(`{"type":4,"data":{"name":"review","options":[{"name":"application","value":7,"focused":true}]}}`)
	f.Add(`{"type":5,"data":{"custom_id":"apply:::","components":[{"component":null},{"components":[{}]}]}}`)
	f.Add(`{"type":3,"data":{"custom_id":":"}}`)
	f.Fuzz(func(t *testing.T, body string) {
		in := &interaction{actionKey: "key"}
		if json.Unmarshal([]byte(body), in) != nil {
			return
		}
		_, _, _ = optionValue[int](in, "servers"), in.inputText(fieldKey), in.arg(2)
		if next, err := route(in); err == nil && (next.run == nil || next.who == 0 || in.action.Verb != "") {
			t.Fatalf("routed to %+v with the unsigned action %+v", next, in.action)
		}
	})
}
