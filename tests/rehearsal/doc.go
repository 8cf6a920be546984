// Package rehearsal runs what the synthesised templates describe, on loopback:
// each function's real main under AWS's runtime interface emulator, the prober
// with its task's environment, the tables on minidyn, and the stand-ins in the
// packages edge and account. docs/testing.md says what that proves.
//
// Each test in this folder has the build tag "full", and deploys a stack:
//
//	s := rehearsal.Deploy(t, rehearsal.Options{
//		Stack:   []string{"prober_task = false"},             // lines of the settings file's [stack]
//		Master:  []string{"DISCORD_API_URL=" + standIn.URL},  // its [master]
//		Secrets: map[config.Name]string{config.DiscordToken: "token"},
//	})
//	_, key := s.Publisher()                    // blackbox.Master's commands, with --stack
//	game := blackbox.Game(t, s.Client(key), "main") // by HTTPS, through the edge
//	err := s.RunJob("notify")                  // as its schedule would, now
//	err = s.StoreAs("publish").Commit(ctx, w)  // with a function's role
//
// A call that a role doesn't allow, or one to an address beyond loopback, fails the
// test, unless the test takes it with [Stack.TakeRefused].
//
// Masters that must know of each other are made with [New], which gives each a
// URL and a key, and then deployed with [Stack.Deploy].
//
// Binaries and syntheses are shared between tests. A function is built and
// started at its first request, so call [Stack.BuildFunctions] before a caller that has a
// timeout. The edge caches, so use [blackbox.Eventually] or [Stack.Invalidate].
package rehearsal
