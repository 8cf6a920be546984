//go:build full

package rehearsal

import (
	"fmt"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	awsssm "github.com/aws/aws-sdk-go-v2/service/ssm"
	"github.com/aws/aws-sdk-go-v2/service/ssm/types"

	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/config/ssm"
	"github.com/opence-serverless/master/shared/store"
	"github.com/opence-serverless/master/shared/store/dynamo"
	"github.com/opence-serverless/master/tests/rehearsal/account"
	"github.com/opence-serverless/master/tests/rehearsal/cfn"
)

// StoreAs returns the tables, with a caller's permissions: a function by its name,
// ProberRole or account.Operator.
func (s *Stack) StoreAs(caller string) store.Store {
	return dynamo.New(dynamodb.NewFromConfig(s.configOf(caller)), s.tables, time.Now)
}

// VaultAs returns SSM, with a caller's permissions.
func (s *Stack) VaultAs(caller string) config.Vault {
	return ssm.New(awsssm.NewFromConfig(s.configOf(caller)), Name)
}

// SetSecret stores a setting in SSM. A running function may keep the old value for minutes.
func (s *Stack) SetSecret(name config.Name, value string) {
	s.T.Helper()
	s.check(s.VaultAs(account.Operator).Put(s.T.Context(), name, value))
}

func (s *Stack) configOf(caller string) aws.Config {
	return aws.Config{
		Region: account.Region, BaseEndpoint: &s.endpoint,
		Credentials: credentials.NewStaticCredentialsProvider(caller, "unchecked", ""),
	}
}

// environOf returns the variables that AWS would give a caller's process, and the stand-ins' addresses.
func (s *Stack) environOf(caller string) []string {
	proxy := strings.Replace(s.endpoint, "://", "://"+caller+":@", 1)
	return []string{
		"AWS_REGION=" + account.Region, "AWS_ACCESS_KEY_ID=" + caller, "AWS_SECRET_ACCESS_KEY=unchecked",
		"AWS_ENDPOINT_URL=" + s.endpoint, "HTTP_PROXY=" + proxy, "HTTPS_PROXY=" + proxy, s.TrustEnv,
	}
}

func (s *Stack) plainParameter(name string) (string, error) {
	p := s.account.Parameters.Get(name)
	if p.Type != string(types.ParameterTypeString) {
		return "", fmt.Errorf("CloudFormation can't read %s: it is missing, or is a SecureString", name)
	}
	return p.Value, nil
}

func (s *Stack) makeTables() {
	s.T.Helper()
	client := dynamodb.NewFromConfig(s.configOf(account.Operator))
	for name, table := range propertiesByRef(s, "AWS::DynamoDB::Table", cfn.Properties[dynamodb.CreateTableInput]) {
		table.TableName = &name
		must(client.CreateTable(s.T.Context(), &table))(s)
		switch {
		case strings.Contains(name, "-Registry"):
			s.tables.Registry = name
		case strings.Contains(name, "-Scratch"):
			s.tables.Scratch = name
		default:
			s.tables.Live = name
		}
	}
}

func (s *Stack) makeParameters() {
	s.T.Helper()
	client := awsssm.NewFromConfig(s.configOf(account.Operator))
	for _, parameter := range propertiesByRef(s, "AWS::SSM::Parameter", cfn.Properties[awsssm.PutParameterInput]) {
		must(client.PutParameter(s.T.Context(), &parameter))(s)
	}
}
