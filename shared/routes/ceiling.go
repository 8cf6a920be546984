package routes

import "time"

// Ceiling caps a day's bill. It is not in All: the stack adds it last, since its role names the
// distribution, and only if the stack's own settings have a cap. It touches no item.
var Ceiling = Function{Name: "ceiling", Schedule: &Schedule{Every: 5 * time.Minute, OnlyOnAWS: true}}
