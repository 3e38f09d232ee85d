/** Stand-ins for the three clouds' identity services and registries, written from their API references. */
import { randomUUID } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { text } from 'node:stream/consumers';
import { DIGEST } from './objects.ts';

export const REGISTRIES = {
  aws: '111122223333.dkr.ecr.eu-west-1.amazonaws.com',
  gcp: 'europe-docker.pkg.dev',
  azure: 'acme.azurecr.io',
};
export const STS = 'sts.eu-west-1.amazonaws.com';
export const ECR_API = 'api.ecr.eu-west-1.amazonaws.com';
export const ENTRA = 'login.microsoftonline.com';
export const PUBLIC_REGISTRY = 'registry.example';
export const METADATA = 'metadata.google.internal';
export const CLOUD_HOSTS = [...Object.values(REGISTRIES), STS, ECR_API, ENTRA, PUBLIC_REGISTRY, METADATA];

/** What the kubelet would project into the pod. Every secret of the stand-ins starts with `hush`. */
const POD_TOKEN = 'hush-pod-token';
const ROLE = 'arn:aws:iam::111122223333:role/admission-registry';
const TENANT = '11111111-2222-3333-4444-555555555555';

/** The environment of a program that trusts the stand-ins' `ca`, with and without an identity in each cloud. */
export function cloudVariables(folder, ca: string) {
  writeFileSync(folder.file('ca.pem'), ca);
  writeFileSync(folder.file('token'), POD_TOKEN);
  // Each metadata endpoint is off, or is a closed port on loopback.
  const noIdentity = {
    NODE_EXTRA_CA_CERTS: folder.file('ca.pem'),
    AWS_EC2_METADATA_DISABLED: 'true',
    GCE_METADATA_HOST: '127.0.0.1:1',
    METADATA_SERVER_DETECTION: 'none',
    AZURE_POD_IDENTITY_AUTHORITY_HOST: 'http://127.0.0.1:1',
    AZURE_TOKEN_CREDENTIALS: 'dev',
  };
  // What each cloud's own webhook puts into a pod.
  const identity = {
    ...noIdentity,
    AWS_ROLE_ARN: ROLE,
    AWS_WEB_IDENTITY_TOKEN_FILE: folder.file('token'),
    GCE_METADATA_HOST: METADATA,
    METADATA_SERVER_DETECTION: 'ping-only',
    AZURE_CLIENT_ID: 'aaaaaaaa-bbbb-cccc-dddd-eeeeeeeeeeee',
    AZURE_TOKEN_CREDENTIALS: '',
    AZURE_TENANT_ID: TENANT,
    AZURE_FEDERATED_TOKEN_FILE: folder.file('token'),
    AZURE_AUTHORITY_HOST: `https://${ENTRA}/`,
  };
  return { noIdentity, identity };
}

/** `handle` serves every host. Set `lifeSeconds` or `intercept` to change how they behave. */
export function cloudStandIns() {
  const issued = new Map();
  const issue = (kind, value = `hush-${kind}-${randomUUID()}`) => (issued.set(value, kind), value);
  const isA = (kind, value) => issued.get(value) === kind;
  const expiry = () => Date.now() / 1000 + clouds.lifeSeconds;
  const inAnHour = () => new Date(Date.now() + 3_600_000).toISOString();
  const passwordOf = (user, authorization = '') => {
    const pair = atob(/^Basic (.*)/.exec(authorization)?.[1] ?? '');
    return pair.startsWith(`${user}:`) ? pair.slice(user.length + 1) : undefined;
  };
  const manifest = [200, '', { 'Docker-Content-Digest': DIGEST }];
  const challenge = (value) => [401, '', { 'WWW-Authenticate': value }];
  const withToken = ({ authorization = '', host }, path) =>
    isA(host, authorization.replace('Bearer ', ''))
      ? manifest
      : challenge(`Bearer realm="https://${host}${path}",service="${host}"`);
  const grant = (cloud, login) => {
    clouds.loginsUsed[cloud].add(login);
    return issue(REGISTRIES[cloud], `hush-bearer-${randomUUID()}`);
  };

  const services = {
    [STS]({ form }) {
      if (form.get('WebIdentityToken') !== POD_TOKEN || form.get('RoleArn') !== ROLE) {
        const error = `<Code>AccessDenied</Code><Message>Not for ${form.get('WebIdentityToken')}</Message>`;
        return [403, `<ErrorResponse><Error><Type>Sender</Type>${error}</Error></ErrorResponse>`];
      }
      const credentials = `<AccessKeyId>ASIAEXAMPLE</AccessKeyId><SecretAccessKey>hush-key</SecretAccessKey>
        <SessionToken>${issue('session')}</SessionToken><Expiration>${inAnHour()}</Expiration>`;
      const result = `<AssumeRoleWithWebIdentityResult><Credentials>${credentials}</Credentials></AssumeRoleWithWebIdentityResult>`;
      return [200, `<AssumeRoleWithWebIdentityResponse>${result}</AssumeRoleWithWebIdentityResponse>`];
    },
    [ECR_API]({ headers }) {
      const signed = /^AWS4-HMAC-SHA256 Credential=ASIAEXAMPLE\/\d+\/eu-west-1\/ecr\//.test(
        headers.authorization,
      );
      const action = headers['x-amz-target'] === 'AmazonEC2ContainerRegistry_V20150921.GetAuthorizationToken';
      if (!signed || !action || !isA('session', headers['x-amz-security-token']))
        return [400, { __type: 'UnrecognizedClientException' }];
      return [
        200,
        { authorizationData: [{ authorizationToken: btoa(`AWS:${issue('ecr')}`), expiresAt: expiry() }] },
      ];
    },
    [REGISTRIES.aws]({ headers }) {
      const password = passwordOf('AWS', headers.authorization);
      if (!isA('ecr', password))
        return challenge(`Basic realm="https://${headers.host}/",service="ecr.amazonaws.com"`);
      clouds.loginsUsed.aws.add(password);
      return manifest;
    },
    /** The agent of EKS Pod Identity. */
    '127.0.0.1'({ path, headers }) {
      if (path !== '/v1/credentials' || headers.authorization !== POD_TOKEN) return [404];
      return [
        200,
        {
          AccessKeyId: 'ASIAEXAMPLE',
          SecretAccessKey: 'hush-key',
          Token: issue('session'),
          Expiration: inAnHour(),
        },
      ];
    },
    [METADATA]({ path, headers }) {
      const flavor = { 'Metadata-Flavor': 'Google' };
      if (headers['metadata-flavor'] !== 'Google') return [403, '', flavor];
      if (path !== '/computeMetadata/v1/instance/service-accounts/default/token')
        return [200, 'acme', flavor];
      return [
        200,
        { access_token: issue('google'), expires_in: clouds.lifeSeconds, token_type: 'Bearer' },
        flavor,
      ];
    },
    [REGISTRIES.gcp]({ path, headers }) {
      if (path !== '/v2/token') return withToken(headers, '/v2/token');
      const password = passwordOf('oauth2accesstoken', headers.authorization);
      return isA('google', password) ? [200, { token: grant('gcp', password) }] : [403];
    },
    [ENTRA]({ path, form }) {
      if (path !== `/${TENANT}/oauth2/v2.0/token`) return [404];
      const forRegistries = form
        .get('scope')
        .split(' ')
        .includes('https://containerregistry.azure.net/.default');
      if (form.get('client_assertion') === POD_TOKEN && forRegistries)
        return [200, { token_type: 'Bearer', expires_in: 3599, access_token: issue('entra') }];
      const error_description = `AADSTS700213: No matching federated identity for ${form.get('client_assertion')}`;
      return [401, { error: 'invalid_client', error_description, error_codes: [700213] }];
    },
    [REGISTRIES.azure]({ path, headers, form }) {
      if (!path.startsWith('/oauth2/')) return withToken(headers, '/oauth2/token');
      const type = form.get('grant_type');
      if (form.get('service') !== headers.host) return [400];
      if (path === '/oauth2/exchange' && type === 'access_token' && isA('entra', form.get(type))) {
        const claims = Buffer.from(JSON.stringify({ exp: expiry() })).toString('base64url');
        return [200, { refresh_token: issue('acr', `hush.${claims}.${randomUUID()}`) }];
      }
      const valid = path === '/oauth2/token' && type === 'refresh_token' && isA('acr', form.get(type));
      return valid ? [200, { access_token: grant('azure', form.get(type)) }] : [401];
    },
  };

  const clouds = {
    reset() {
      const loginsUsed = { aws: new Set(), gcp: new Set(), azure: new Set() };
      Object.assign(clouds, { lifeSeconds: 3600, intercept: undefined, seen: [], loginsUsed });
    },
    async handle(request, response) {
      const { headers, url } = request;
      const { hostname: host, pathname: path } = new URL(url, `https://${headers.host}`);
      const call = { host, path, headers, form: new URLSearchParams(await text(request)) };
      clouds.seen.push(call);
      const [status, body = '', more = {}] = clouds.intercept?.(call) ?? services[host]?.(call) ?? manifest;
      const json = typeof body === 'object';
      response
        .writeHead(status, { ...(json && { 'Content-Type': 'application/json' }), ...more })
        .end(json ? JSON.stringify(body) : body);
    },
  };
  clouds.reset();
  return clouds;
}
