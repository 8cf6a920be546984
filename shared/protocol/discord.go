package protocol

// DiscordReadiness is the body of GET /discord/interactions: the key of the Discord
// application whose interactions the master accepts.
type DiscordReadiness struct {
	OK        bool   `json:"ok"`
	PublicKey string `json:"public_key"`
}
