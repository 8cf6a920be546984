// Package open opens a master from a process's own settings, on SQLite or
// DynamoDB. It is for the command line and the prober, never for a Lambda
// function, which would then link in SQLite and all the SDK's sources of credentials.
package open

import (
	"context"
	"fmt"
	"time"

	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/store"
	"github.com/opence-serverless/master/shared/store/dynamo"
	"github.com/opence-serverless/master/shared/store/sqlite"
)

// Store opens the store that MASTER_DB names, and returns how to close it.
func Store(ctx context.Context, s *config.Settings) (store.Store, func() error, error) {
	registry, live, onDynamoDB := s.Tables()
	if !onDynamoDB {
		db, err := sqlite.Open(ctx, s.DB, time.Now)
		if err != nil {
			return nil, nil, err
		}
		return db, db.Close, nil
	}
	aws, err := awsconfig.LoadDefaultConfig(ctx)
	if err != nil {
		return nil, nil, fmt.Errorf("reading the AWS configuration: %w", err)
	}
	tables := dynamo.Tables{Registry: registry, Live: live}
	return dynamo.New(dynamodb.NewFromConfig(aws), tables, time.Now), func() error { return nil }, nil
}
