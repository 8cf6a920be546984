// Lambda is the pages function's binary for AWS Lambda.
package main

import (
	"github.com/opence-serverless/master/functions/pages"
	"github.com/opence-serverless/master/shared/routes"
	"github.com/opence-serverless/master/shared/web/lambda"
)

func main() { lambda.Start(routes.Pages, pages.New) }
