package api

// EnvSource stands for an *Env, until every caller passes one.
type EnvSource interface{ WebEnv() *Env }

// WebEnv implements EnvSource.
func (e *Env) WebEnv() *Env { return e }
