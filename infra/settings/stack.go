// Package settings reads the operator's settings file: a [stack] table for what
// is built on AWS, and a [master] table for the master's own settings.
package settings

import (
	"errors"
	"net/mail"
	"regexp"
	"slices"
	"strings"

	"github.com/opence-serverless/master/shared/config/ssm"
	"github.com/opence-serverless/master/shared/ops/prices"
	"github.com/opence-serverless/master/shared/store/dynamo"
)

// Stack is the [stack] table.
type Stack struct {
	Name       ssm.Stack `toml:"name" help:"Names the stacks, and is the NAME of --stack. Another name, or another region, is another master with another key."`
	Region     string    `toml:"region" help:"The AWS region. If it is empty, make deploy writes your AWS profile's here."`
	AlarmEmail string    `toml:"alarm_email" help:"Where alarms and the budget alert go. make deploy needs it."`

	Domain         string `toml:"domain" help:"The master's own domain name. Use one: players save the URL, and a cloudfront.net name is lost if its stack is deleted. It needs hosted_zone_id or certificate_arn."`
	HostedZoneID   string `toml:"hosted_zone_id" help:"The domain's zone, if its DNS is in Route 53. The stack then makes the certificate and the record."`
	CertificateARN string `toml:"certificate_arn" help:"An ACM certificate for the domain, in us-east-1, if its DNS is elsewhere."`

	ProberTask bool `toml:"prober_task" help:"Run the prober on Fargate Spot, for about $6 a month. Without it a Lambda function sends the probes, and can't tell an operator whether their router or their firewall is at fault."`
	Dashboard  bool `toml:"dashboard" help:"Make a CloudWatch dashboard. An account's first three are free, and others cost $3 a month."`

	Provisioned bool `toml:"provisioned" help:"Give the servers' DynamoDB table provisioned capacity, which scales by itself. An account gets 25 units free in each region. If another table already uses them, this costs $14 a month: set false to pay by the request instead."`
	MinUnits    int  `toml:"min_units" help:"The fewest read and write units that the table is provisioned with. 25 are enough for 250 servers. If more will arrive at once, first raise it to 1 for every 10 servers."`

	DailyCap float64 `toml:"daily_cap" help:"Turn the master off until midnight UTC once its traffic has cost this many dollars in a day, at list prices. At half, send an alarm. 0 for no cap."`

	MonthlyBudget       int  `toml:"monthly_budget" help:"Send an alert when the whole account's bill for the month, before credits, passes this many dollars or is forecast to. It stops nothing. 0 for no alert."`
	MaxReads            int  `toml:"max_reads" help:"The most read units a second that each table serves. 0 for no limit."`
	MaxWrites           int  `toml:"max_writes" help:"The most write units a second that each table serves. 0 for no limit."`
	ReservedConcurrency int  `toml:"reserved_concurrency" help:"How many Lambda instances to reserve for each function that answers requests. It can't use more. 0 lets make deploy choose numbers that fit the account's quota. -1 reserves none."`
	WAFRate             int  `toml:"waf_rate" help:"Block an address that makes more requests than this in a minute, cached ones too. It costs $6 a month, and $0.60 a million requests. 0 for no WAF."`
	Stopped             bool `toml:"stopped" help:"Keep the master offline, without deleting anything. In an emergency, opence-master turn-off is quicker."`
}

// MaxUnits is the most units a second that AWS gives a table, unless it is asked for more.
const MaxUnits = 40_000

func defaults() Stack {
	return Stack{
		Name: "main", ProberTask: true, Dashboard: true,
		Provisioned: true, MinUnits: dynamo.FreeUnits,
		DailyCap: prices.DefaultDailyCap, MonthlyBudget: 30, MaxReads: 2000, MaxWrites: 1000,
	}
}

var (
	region      = regexp.MustCompile(`^[a-z]{2}-[a-z]+-\d$`)
	domain      = regexp.MustCompile(`^([a-z0-9]([a-z0-9-]*[a-z0-9])?\.)+[a-z][a-z0-9-]*[a-z0-9]$`)
	hostedZone  = regexp.MustCompile(`^Z[A-Z0-9]{1,31}$`)
	certificate = regexp.MustCompile(`^arn:aws:acm:us-east-1:\d{12}:certificate/[0-9a-f-]+$`)
)

// normalize trims the fields and fixes their case, so that each value has one spelling.
func (s *Stack) normalize() {
	lower := func(text string) string { return strings.ToLower(strings.TrimSpace(text)) }
	s.Name, s.Region, s.Domain = ssm.Stack(lower(string(s.Name))), lower(s.Region), strings.TrimSuffix(lower(s.Domain), ".")
	s.AlarmEmail, s.CertificateARN = strings.TrimSpace(s.AlarmEmail), lower(s.CertificateARN)
	s.HostedZoneID = strings.ToUpper(strings.TrimPrefix(lower(s.HostedZoneID), "/hostedzone/"))
}

func (s *Stack) check() error {
	var errs []error
	require := func(holds bool, field, problem string) {
		if !holds {
			errs = append(errs, &Error{Field: "stack." + field, Problem: problem})
		}
	}
	if err := s.Name.Check(); err != nil {
		require(false, "name", err.Error())
	}
	require(region.MatchString(s.Region), "region", "must be an AWS region, such as eu-west-1")
	address, err := mail.ParseAddress(s.AlarmEmail)
	require(s.AlarmEmail == "" || err == nil && address.Address == s.AlarmEmail, "alarm_email", "must be one bare e-mail address")

	hasZone, hasCertificate := s.HostedZoneID != "", s.CertificateARN != ""
	require(s.Domain == "" || domain.MatchString(s.Domain), "domain", "must be a bare name, such as master.example.org")
	require(s.Domain == "" || hasZone || hasCertificate, "domain", "needs stack.hosted_zone_id, or else stack.certificate_arn")
	require(s.Domain != "" || !hasZone && !hasCertificate, "domain", "must be set, because a hosted zone or a certificate is")
	require(!hasZone || hostedZone.MatchString(s.HostedZoneID),
		"hosted_zone_id", "must be a zone's id, such as Z0123456789ABCDEFGHIJ")
	require(!hasCertificate || certificate.MatchString(s.CertificateARN),
		"certificate_arn", "must be the ARN of an ACM certificate in us-east-1, where CloudFront looks")

	require(s.DailyCap == 0 || s.DailyCap >= 1 && s.DailyCap <= 1e6, "daily_cap", "must be 0, or from 1 to 1000000 dollars")
	require(s.MonthlyBudget >= 0, "monthly_budget", "must not be negative")
	require(s.MinUnits >= dynamo.FreeUnits && s.MinUnits <= MaxUnits, "min_units", "must be from 25 to 40000")
	require(s.MaxReads >= 0 && s.MaxReads <= MaxUnits, "max_reads", "must be from 0 to 40000")
	require(s.MaxWrites >= 0 && s.MaxWrites <= MaxUnits, "max_writes", "must be from 0 to 40000")
	require(s.ReservedConcurrency >= NeverReserve, "reserved_concurrency", "must be -1, 0 or more")
	require(s.WAFRate == 0 || s.WAFRate >= 10 && s.WAFRate <= 2e9, "waf_rate", "must be 0, or from 10 to 2000000000")
	return errors.Join(errs...)
}

// Part is one of a master's CloudFormation stacks.
type Part string

// The parts. Each global one has a stack to itself, so that it can be deleted
// once the service no longer uses it: AWS refuses to delete one that is in use.
const (
	Data        Part = "data"
	Service     Part = "service"
	Certificate Part = "certificate"
	WAF         Part = "waf"
	// OldBudget is where the first release kept the budget. make deploy deletes it.
	OldBudget Part = "budget"
)

// GlobalRegion is the only region where CloudFront looks for a certificate or a web ACL.
const GlobalRegion = "us-east-1"

// GlobalParts returns the parts that are in GlobalRegion, wherever the master is.
func GlobalParts() []Part { return []Part{Certificate, WAF, OldBudget} }

// Has reports whether the settings ask for a part.
func (s *Stack) Has(part Part) bool {
	switch part {
	case Certificate:
		return s.Domain != "" && s.CertificateARN == ""
	case WAF:
		return s.WAFRate > 0
	case OldBudget:
		return false
	default:
		return true
	}
}

// NameAndRegion returns the name and the region of a part's stack. A global one's name
// has the master's region too, since masters in two regions may share a name.
func (s *Stack) NameAndRegion(part Part) (name, region string) {
	prefix := "opence-" + string(s.Name) + "-"
	if slices.Contains(GlobalParts(), part) {
		return prefix + s.Region + "-" + string(part), GlobalRegion
	}
	return prefix + string(part), s.Region
}

// Regions returns the regions that have a stack.
func (s *Stack) Regions() []string {
	if slices.ContainsFunc(GlobalParts(), s.Has) && s.Region != GlobalRegion {
		return []string{s.Region, GlobalRegion}
	}
	return []string{s.Region}
}
