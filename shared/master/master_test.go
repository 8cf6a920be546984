package master_test

import (
	"net/netip"
	"testing"

	"github.com/opence-serverless/master/shared/master"
	"github.com/opence-serverless/master/shared/mastertest"
)

func TestAnAddressesCounterCannotBeNamedWithoutTheMastersSecret(t *testing.T) {
	counter := func(m *mastertest.Master) string {
		m.Check(m.ListLimit.SpendAddress(t.Context(), netip.MustParseAddr("192.0.2.1")))
		return m.Spy.Drain()[0].Keys[0].Shard
	}
	const eachRequestIsStored = "LIST_RATE=12"
	m := mastertest.New(t, eachRequestIsStored)
	ours := counter(m)
	if counter(m.Twin(eachRequestIsStored)) != ours {
		t.Error("two processes of one master count apart")
	}
	if counter(mastertest.New(t, eachRequestIsStored)) == ours {
		t.Error("another master names the same counter")
	}

	// A function on AWS may not read the master's key.
	withSecret := func(secret string) string {
		parts := m.Parts
		parts.Secret, parts.RateSecret = nil, secret
		m.Master = master.New(parts)
		return counter(m)
	}
	if one := withSecret("one"); one != withSecret("one") || one == withSecret("two") {
		t.Error("the counter's name does not follow the functions' secret")
	}
}
