package token

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/aws/aws-msk-iam-sasl-signer-go/signer"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/sts"
)

// IAM says whose keys sign in to Amazon MSK. Whatever is empty is left to AWS's usual chain of sources.
type IAM struct {
	Region, Profile string
	// Role is assumed first, if it is set.
	Role, SessionName, ExternalID, STSRegion string
}

// FromIAM returns tokens that are signed on this machine.
func FromIAM(iam IAM) *Source { return NewSource(iam.sign) }

// sign looks the keys up each time, so that it follows a file in which they are replaced.
func (iam IAM) sign(ctx context.Context) (Token, error) {
	settings, err := config.LoadDefaultConfig(ctx, config.WithRegion(iam.Region), config.WithSharedConfigProfile(iam.Profile))
	if err != nil {
		return Token{}, fmt.Errorf("%w: reading AWS's settings: %s", ErrRefused, err.Error())
	}
	if settings.Region == "" {
		return Token{}, fmt.Errorf("%w: the brokers' names tell no AWS region, so set AWS_REGION", ErrRefused)
	}
	keys, err := iam.provider(settings).Retrieve(ctx)
	if err != nil {
		return Token{}, errors.New("getting AWS credentials: " + err.Error())
	}
	text, millis, err := signer.GenerateAuthTokenFromCredentialsProvider(ctx, settings.Region, credentials.StaticCredentialsProvider{Value: keys})
	token := Token{text, time.UnixMilli(millis)}
	if keys.CanExpire && keys.Expires.Before(token.Expires) {
		token.Expires = keys.Expires
	}
	return token, err
}

func (iam IAM) provider(settings aws.Config) aws.CredentialsProvider {
	if iam.Role == "" {
		return settings.Credentials
	}
	settings.Region = cmp.Or(iam.STSRegion, settings.Region)
	return stscreds.NewAssumeRoleProvider(sts.NewFromConfig(settings), iam.Role, func(o *stscreds.AssumeRoleOptions) {
		o.RoleSessionName = cmp.Or(iam.SessionName, "bank-balance")
		if iam.ExternalID != "" {
			o.ExternalID = &iam.ExternalID
		}
	})
}
