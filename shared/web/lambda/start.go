package lambda

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"time"

	"github.com/aws/aws-lambda-go/lambda"
	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	awsssm "github.com/aws/aws-sdk-go-v2/service/ssm"

	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/config/ssm"
	"github.com/opence-serverless/master/shared/master"
	"github.com/opence-serverless/master/shared/routes"
	"github.com/opence-serverless/master/shared/store/dynamo"
)

// The variables that the stack gives a function, beside the master's settings.
const (
	StackVariable        = "OPENCE_STACK"
	OriginSecretVariable = "OPENCE_ORIGIN_SECRET"
)

// Start is the whole of a function's main. It never returns.
func Start(row routes.Function, build func(*master.Master) master.Function) {
	level := new(slog.LevelVar)
	log := NewLog(os.Stderr, level).With("function", row.Name)
	m, err := open(log)
	if err != nil {
		log.Error("the function can't start", "error", err)
		os.Exit(2)
	}
	level.Set(m.Settings.LogLevel)
	f, secrets := build(m), ParseOriginSecrets(os.Getenv(OriginSecretVariable))
	if row.GetsGoToList {
		c := awsConfig("LAMBDA")
		f.Handler = PassGetsOn(m, f.Handler, secrets, func(ctx context.Context, event []byte) ([]byte, error) {
			return invoke(ctx, c, os.Getenv(ListVariable), "RequestResponse", event)
		})
	}
	lambda.Start(New(m, row, f, secrets).Invoke)
}

// open returns the master that the environment describes. It makes no call.
func open(log *slog.Logger) (*master.Master, error) {
	settings, _, err := config.Load(os.Environ())
	if err != nil {
		return nil, err
	}
	registry, live, onDynamoDB := settings.Tables()
	if !onDynamoDB || settings.PublicKey.IsZero() {
		return nil, errors.New("MASTER_DB must name DynamoDB tables, and MASTER_PUBLIC_KEY must be set")
	}
	stack := ssm.Stack(os.Getenv(StackVariable))
	if err := stack.Check(); err != nil {
		return nil, fmt.Errorf("%s %w", StackVariable, err)
	}
	tables := dynamo.Tables{Registry: registry, Live: live, Scratch: settings.ScratchTable}
	return master.New(master.Parts{
		Settings: settings, Key: settings.PublicKey, Now: time.Now, Log: log,
		Store: dynamo.New(dynamodb.NewFromConfig(awsConfig("DYNAMODB")), tables, time.Now),
		Vault: ssm.New(awsssm.NewFromConfig(awsConfig("SSM")), stack),

		StartStandby: jobStarter(awsConfig("LAMBDA"), os.Getenv(StandbyVariable)),
		RateSecret:   ParseOriginSecrets(os.Getenv(OriginSecretVariable))[0],
	}), nil
}

// AWSConfig returns the configuration for a function's own clients.
func AWSConfig() aws.Config { return awsConfig("") }

// awsConfig reads what Lambda puts in the environment. The SDK's own loader
// would link in the clients of every other source of credentials.
func awsConfig(service string) aws.Config {
	credentials := aws.Credentials{
		AccessKeyID: os.Getenv("AWS_ACCESS_KEY_ID"), SecretAccessKey: os.Getenv("AWS_SECRET_ACCESS_KEY"),
		SessionToken: os.Getenv("AWS_SESSION_TOKEN"),
	}
	c := aws.Config{
		Region: os.Getenv("AWS_REGION"),
		Credentials: aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
			return credentials, nil
		}),
		// A connection may die while the function is frozen: leave time to try another.
		HTTPClient: awshttp.NewBuildableClient().WithTimeout(5 * time.Second),
	}
	if endpoint := cmp.Or(os.Getenv("AWS_ENDPOINT_URL_"+service), os.Getenv("AWS_ENDPOINT_URL")); endpoint != "" {
		c.BaseEndpoint = &endpoint
	}
	return c
}

// NewLog returns a log of JSON lines, whose level and msg the alarms match.
func NewLog(w io.Writer, level slog.Leveler) *slog.Logger {
	// Lambda takes a line in which it finds no timestamp as INFO, whatever its level.
	rename := func(groups []string, attr slog.Attr) slog.Attr {
		if len(groups) == 0 && attr.Key == slog.TimeKey {
			attr.Key = "timestamp"
		}
		return attr
	}
	return slog.New(slog.NewJSONHandler(w, &slog.HandlerOptions{Level: level, ReplaceAttr: rename}))
}
