package mastertest

import (
	"fmt"
	"time"

	"github.com/opence-serverless/master/shared/history"
	"github.com/opence-serverless/master/shared/protocol"
)

// SimulateHistory makes up the history of so many dedicated servers, four to a new publisher, from span ago until now.
// It returns each server's operator: the nth server is the game that Game("sim-n") gives, counting from 0.
// None of them is listed until that game publishes.
func (m *Master) SimulateHistory(servers int, span time.Duration) (operators []Operator) {
	m.T.Helper()
	regions := []string{"eu", "na-east", "na-west", "oce", "sa"}
	var fleet []history.SimulatedServer
	var operator Operator
	for n := range servers {
		if n%4 == 0 {
			operator = m.Approved(0)
		}
		operators = append(operators, operator)
		fleet = append(fleet, history.SimulatedServer{
			Publisher: operator.ID, Key: operator.Key.Public(), Instance: protocol.Instance(fmt.Sprintf("sim-%d", n)),
			Name: fmt.Sprintf("Simulated %d", n), Region: regions[n%len(regions)], NetworkVersion: uint16(39 - n%7/6),
		})
	}
	m.Check(history.Simulate(m.T.Context(), m.History, fleet, span, 1))
	return operators
}
