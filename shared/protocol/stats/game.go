package stats

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/opence-serverless/master/shared/protocol"
)

// GameID names a game: its server's id, a dash, and the time that it ended.
type GameID string

// NewGameID returns the id of the game that ended on a server at the given time.
func NewGameID(server protocol.ServerID, end int64) GameID {
	return GameID(fmt.Sprintf("%s-%d", server, end))
}

// Parts returns what the id was made from, and whether it is well formed.
func (id GameID) Parts() (server protocol.ServerID, end int64, valid bool) {
	before, after, _ := strings.Cut(string(id), "-")
	server = protocol.ServerID(before)
	end, err := strconv.ParseInt(after, 10, 40)
	return server, end, err == nil && end > 0 && server.Valid() && id == NewGameID(server, end)
}

// Game is a run of samples in which a dedicated server was in progress on one map
// and game type, with players. Its times are accurate to a minute.
type Game struct {
	ID          GameID                 `json:"id"`
	Server      protocol.ServerID      `json:"server"`
	ServerName  string                 `json:"server_name"` // at the time
	Publisher   protocol.PublisherInfo `json:"publisher"`
	Region      string                 `json:"region"`
	Map         string                 `json:"map"`
	Gametype    string                 `json:"gametype"`
	Variant     string                 `json:"variant"`
	Engine      uint8                  `json:"engine"`
	Kind        uint8                  `json:"kind"`
	Start       int64                  `json:"start"`
	End         int64                  `json:"end"`
	Players     float64                `json:"players"` // on average
	PeakPlayers int                    `json:"peak_players"`
	Interrupted bool                   `json:"interrupted"` // the master stopped sampling, so it may have gone on
	Simulated   bool                   `json:"simulated"`
}

// Games is the body of GET /v1/games. The game that ended last comes first.
type Games struct {
	Games []Game `json:"games"`
	// Next is the "before" of the next page of one server's games, if there may be one.
	Next int64 `json:"next,omitempty"`
}

// Attestation says what a signed record proves.
const Attestation = "The master saw this in its list, which it samples once a minute. " +
	"The names and the numbers of players are the host's own, and the master can't check them."

// GameRecord is what the master signs about a game.
type GameRecord struct {
	Attests    string         `json:"attests"`
	MasterName string         `json:"master_name"`
	MasterKey  protocol.KeyID `json:"master_key_id"`
	Game       Game           `json:"game"`
}

// SignedGame is the body of GET /v1/games/{id}, and the file that people keep.
type SignedGame struct {
	Record    GameRecord `json:"record"`
	Signature string     `json:"signature"` // of recordLabel, and then Record as compact JSON
}

// recordLabel begins no list, netlist, pass or request, so a signature of one can't pass for another's.
const recordLabel = "opence-game-record-1\n"

// SignGame returns the signed record of a game.
func SignGame(key protocol.SecretKey, masterName string, game Game) (SignedGame, error) {
	record := GameRecord{Attests: Attestation, MasterName: masterName, MasterKey: key.Public().ID(), Game: game}
	data, err := protocol.Marshal(record)
	return SignedGame{record, protocol.SignBody(key, append([]byte(recordLabel), data...))}, err
}

// VerifyGame checks a file that holds a SignedGame, and returns its record. The file may have been indented.
func VerifyGame(key protocol.PublicKey, file []byte) (GameRecord, error) {
	var signed struct {
		Record    json.RawMessage `json:"record"`
		Signature string          `json:"signature"`
	}
	if err := json.Unmarshal(file, &signed); err != nil {
		return GameRecord{}, fmt.Errorf("it is not a game's record in JSON: %w", err)
	}
	var record GameRecord
	message := bytes.NewBufferString(recordLabel)
	if json.Compact(message, signed.Record) != nil || json.Unmarshal(signed.Record, &record) != nil ||
		signed.Signature == "" {
		return GameRecord{}, errors.New(`it is not a game's record: it needs a "record" and a "signature"`)
	}
	if record.MasterKey != key.ID() {
		return GameRecord{}, fmt.Errorf("it names the master with key id %q, and the given key's id is %s",
			protocol.Sanitize(string(record.MasterKey), 16), key.ID())
	}
	if protocol.VerifyBody(key, message.Bytes(), signed.Signature, string(key.ID())) != nil {
		return GameRecord{}, errors.New("its signature does not verify: it was changed, or this master never signed it")
	}
	return record, nil
}
