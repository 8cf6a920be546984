// Lambda is the admin function's binary for AWS Lambda.
package main

import (
	"github.com/opence-serverless/master/functions/admin"
	"github.com/opence-serverless/master/shared/routes"
	"github.com/opence-serverless/master/shared/web/lambda"
)

func main() { lambda.Start(routes.Admin, admin.New) }
