package settings

import "slices"

// Part is one of a master's CloudFormation stacks.
type Part string

// The parts. Each global one has a stack to itself, so that it can be deleted
// once the service no longer uses it: AWS refuses to delete one that is in use.
const (
	Data        Part = "data"
	Service     Part = "service"
	Certificate Part = "certificate"
	WAF         Part = "waf"
	Budget      Part = "budget"
)

// GlobalRegion is the only region where CloudFront looks for a certificate or a
// web ACL. Many others can't make a budget either.
const GlobalRegion = "us-east-1"

// GlobalParts returns the parts that are in GlobalRegion, wherever the master is.
func GlobalParts() []Part { return []Part{Certificate, WAF, Budget} }

// Has reports whether the settings ask for a part.
func (s *Stack) Has(part Part) bool {
	switch part {
	case Certificate:
		return s.Domain != "" && s.CertificateARN == ""
	case WAF:
		return s.WAFRate > 0
	case Budget:
		return s.MonthlyBudget > 0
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
