package html

import "github.com/opence-serverless/master/shared/web/api"

// Body is api.Body, until no caller is left.
type Body = api.Body
