// Lambda is the discord function's binary for AWS Lambda.
package main

import (
	"github.com/opence-serverless/master/functions/discord"
	"github.com/opence-serverless/master/shared/routes"
	"github.com/opence-serverless/master/shared/web/lambda"
)

func main() { lambda.Start(routes.Discord, discord.New) }
