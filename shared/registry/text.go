package registry

import (
	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/protocol"
)

// MaxQuota is the largest quota.
const MaxQuota = 1000

// CleanName tidies and checks a publisher's display name.
func CleanName(name string) (string, error) {
	name = audit.PlainText(name)
	if len(name) < 3 || len(name) > protocol.MaxName || !protocol.Printable(name) {
		return "", protocol.BadField("name",
			"must be 3 to %d characters of printable ASCII, which is all that the game shows", protocol.MaxName)
	}
	return name, nil
}

// CheckQuota refuses a quota that is out of range.
func CheckQuota(quota int) error {
	if quota < 1 || quota > MaxQuota {
		return protocol.BadField("quota", "must be from 1 to %d", MaxQuota)
	}
	return nil
}
