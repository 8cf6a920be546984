package discord

import (
	"cmp"
	"encoding/hex"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry/applications"
)

const (
	keyDigits   = 64
	proofDigits = 128
)

var (
	miscountedKey = regexp.MustCompile(`ed25519 *:(?: *[0-9a-f]){0,72}`)
	base64Proof   = regexp.MustCompile(`[A-Za-z0-9+/]{86}==`)
)

const seedWarning = "has hex digits that may be your secret key, so the master has kept none of them. " +
	"If they came from the key file, make a new key, because Discord has seen them"

// readKeyAndProof finds the public key and its proof in the text that was pasted into a form.
//
// People sometimes paste their secret key (the seed) by mistake. So whatever else is wrong, it empties each input of
// typed that may hold a seed, and rewrites the key and the proof in their standard form.
//
// If there are several errors, it returns a warning about a seed first, then readErr, then that of the first input.
func readKeyAndProof(typed draft, nonce string, readErr error) (protocol.PublicKey, applications.Proof, error) {
	keyText, proofText, note := normalize(typed[fieldKey]), normalize(typed[fieldProof]), normalize(typed[fieldNote])
	proofs := findProofs(proofText)
	indexOfProof := func(key protocol.PublicKey) int {
		return slices.IndexFunc(proofs, func(signature []byte) bool { return key.Verify([]byte(nonce), signature) })
	}
	var nameErr, proofErr, noteErr error

	key, keyErr := findKey(keyText, func(key protocol.PublicKey) bool { return indexOfProof(key) >= 0 })
	if keyErr == nil {
		typed[fieldKey] = key.String()
	} else if applications.MayContainSeed(keyText) {
		typed[fieldKey] = ""
	}

	proof := applications.Proof{Nonce: nonce}
	switch proven := indexOfProof(key); {
	case containsSeedOf(key, proofText), len(proofs) == 0 && len(findHex(applications.WithoutKeys(proofText), keyDigits)) > 0:
		proofErr = protocol.BadField(string(fieldProof),
			seedWarning+". A proof is the 128 hex digits that halo --server --sign prints")
	case proven >= 0 || len(proofs) == 1:
		proof.Signature = hex.EncodeToString(proofs[max(proven, 0)])
	case proofText != "":
		proofErr = protocol.BadField(string(fieldProof),
			"must be the 128 hex digits that halo --server --sign prints, or their base64")
	}
	if proofErr == nil || applications.MayContainSeed(proofText) {
		typed[fieldProof] = proof.Signature
	}

	if containsSeedOf(key, note) || applications.MayContainSeed(applications.WithoutKeys(note)) {
		typed[fieldNote], noteErr = "", protocol.BadField(string(fieldNote), seedWarning)
	}
	if applications.HalfSeed.MatchString(typed[fieldName]) {
		typed[fieldName], nameErr = "", protocol.BadField(string(fieldName), seedWarning)
	}
	errs := []error{readErr, nameErr, keyErr, proofErr, noteErr}
	secret := slices.IndexFunc(errs, func(err error) bool { return err != nil && strings.Contains(err.Error(), seedWarning) })
	return key, proof, cmp.Or(errs[max(secret, 0):]...)
}

// findKey returns the one public key in normalized text. proven reports whether the proof verifies under a key.
func findKey(text string, proven func(protocol.PublicKey) bool) (protocol.PublicKey, error) {
	badKey := func(why string) (protocol.PublicKey, error) {
		return protocol.PublicKey{}, protocol.BadField(string(fieldKey),
			"%s. Paste the line of halo --server --keygen that begins with \"public key:\"", why)
	}
	text = strings.ToLower(text)
	var found []string
	for _, match := range applications.PrefixedKey.FindAllStringSubmatch(text, -1) {
		found = append(found, strings.ReplaceAll(match[1], " ", ""))
	}
	rest := applications.WithoutKeys(text)
	for _, bare := range findHex(rest, keyDigits) {
		// Bare digits could be a seed, unless the proof verifies with them as a public key.
		if key, err := protocol.ParsePublicKey("ed25519:" + bare); err == nil && proven(key) {
			found = append(found, bare)
			rest = strings.ReplaceAll(strings.ReplaceAll(rest, " ", ""), bare, ".")
		}
	}
	slices.Sort(found)
	found = slices.Compact(found)
	switch {
	case len(found) == 0 && miscountedKey.MatchString(rest) &&
		!applications.MayContainSeed(miscountedKey.ReplaceAllString(rest, ".")):
		return badKey(`must have exactly 64 hex digits after "ed25519:"`)
	case applications.MayContainSeed(rest), len(found) == 1 && proven(keyOfSeed(found[0])):
		return badKey(seedWarning)
	case len(found) == 0:
		return badKey("holds no key")
	case len(found) > 1:
		return badKey("holds more than one key")
	}
	key, err := protocol.ParsePublicKey("ed25519:" + found[0])
	if err != nil {
		return badKey("is mistyped, or is not a usable key")
	}
	return key, nil
}

// findProofs returns what could be a signature in normalized text.
func findProofs(text string) (proofs [][]byte) {
	text = applications.WithoutKeys(text)
	inBase64 := base64Proof.FindAllString(strings.ReplaceAll(text, " ", ""), 2)
	for _, candidate := range slices.Concat(findHex(text, proofDigits), inBase64) {
		if signature, valid := protocol.ParseProof(candidate); valid && !isKeyPair(signature) {
			proofs = append(proofs, signature)
		}
	}
	return proofs
}

// isKeyPair reports whether 64 bytes are a seed beside its public key or itself, and so no signature.
func isKeyPair(data []byte) bool {
	a, b := [32]byte(data[:32]), [32]byte(data[32:])
	return a == b || protocol.NewSecretKey(a).Public() == b || protocol.NewSecretKey(b).Public() == a
}

func keyOfSeed(digits string) protocol.PublicKey {
	seed, _ := hex.DecodeString(digits) // the caller matched 64 of them
	return protocol.NewSecretKey([32]byte(seed)).Public()
}

// containsSeedOf reports whether key's own seed is anywhere in normalized text, whatever stands beside it.
func containsSeedOf(key protocol.PublicKey, text string) bool {
	for _, run := range applications.LongHex.FindAllString(text, -1) {
		for run = strings.ReplaceAll(run, " ", ""); len(run) >= keyDigits; run = run[1:] {
			if keyOfSeed(run[:keyDigits]) == key {
				return true
			}
		}
	}
	return false
}

// normalize turns line breaks, quotes and Markdown into single spaces, and drops what is invisible.
func normalize(text string) string {
	return strings.Join(strings.Fields(strings.Map(func(r rune) rune {
		switch {
		case unicode.Is(unicode.Cf, r):
			return -1
		case strings.ContainsRune("`*>|\"'“”‘’\\", r):
			return ' '
		}
		return r
	}, text)), " ")
}

// findHex returns the first few ways to read the given number of hex digits from adjacent
// whole words, since a terminal may have wrapped the line.
func findHex(text string, digits int) (found []string) {
	const maxFound = 4 // each costs a signature check
	words := strings.FieldsFunc(strings.ToLower(text), func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r)
	})
	for start := 0; start < len(words) && len(found) < maxFound; start++ {
		var run strings.Builder
		for _, word := range words[start:] {
			word = strings.TrimPrefix(word, "0x")
			if run.Len() >= digits || strings.Trim(word, "0123456789abcdef") != "" {
				break
			}
			run.WriteString(word)
		}
		if run.Len() == digits {
			found = append(found, run.String())
		}
	}
	return found
}
