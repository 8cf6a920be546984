package lambda_test

import (
	"bytes"
	"encoding/json"
	"log/slog"
	"testing"
	"time"

	"github.com/opence-serverless/master/shared/web/lambda"
)

func TestALogLineHasTheFieldsThatLambdaAndTheAlarmsRead(t *testing.T) {
	var written bytes.Buffer
	lambda.NewLog(&written, slog.LevelInfo).Error("no prober is working")
	var line map[string]string
	if err := json.Unmarshal(written.Bytes(), &line); err != nil {
		t.Fatal(err)
	}
	if _, err := time.Parse(time.RFC3339, line["timestamp"]); err != nil || line["level"] != "ERROR" ||
		line["msg"] != "no prober is working" {
		t.Errorf("got %s", &written)
	}
}
