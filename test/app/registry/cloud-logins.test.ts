/** When a cloud's login is renewed, and where it may go. No cloud's library is loaded here. */
import { jest } from '@jest/globals';
import { parseImage } from '../../../app/images/reference.ts';
import { parsePolicy } from '../../../app/policy/policy.ts';
import { CloudLogins } from '../../../app/registry/clouds/logins.ts';
import { isOutage, timeoutError } from '../../../app/registry/errors.ts';
import { Transport } from '../../../app/registry/http.ts';
import { policyOf } from './fixtures.ts';

const HOUR = 3_600_000;
const ECR = '111122223333.dkr.ecr.eu-west-1.amazonaws.com';
const imagesWith = (cloud, registry, more = {}) =>
  parsePolicy(policyOf({ allow: [ECR], cloudLogins: [{ cloud, registries: [registry] }], ...more })).images;

function sourceFor(host, images, getToken = undefined) {
  const library = async () => ({ getToken });
  const libraries = { aws: library, gcp: library, azure: library };
  return new CloudLogins(images.cloudLogins, new Transport(images), 60_000, libraries).sourceFor(
    parseImage(`${host}/acme/web`),
  );
}

afterEach(() => jest.restoreAllMocks());

test('a login is renewed in the background from half of its life, and is not used near its end', async () => {
  let [now, count, down] = [0, 0, false];
  jest.spyOn(Date, 'now').mockImplementation(() => now);
  const source = sourceFor(ECR, imagesWith('aws', ECR), async () => {
    if (down) throw new Error('down');
    return { password: ++count, expiresAt: now + 12 * HOUR };
  });
  const passwordAt = async (hours) => {
    now = hours * HOUR;
    const { password } = await source(new AbortController().signal);
    await new Promise(setImmediate);
    return password;
  };
  expect([await passwordAt(0), await passwordAt(5), count]).toEqual([1, 1, 1]);
  expect([await passwordAt(7), await passwordAt(7), count]).toEqual([1, 2, 2]);
  down = true;
  expect(await passwordAt(18)).toBe(2);
  await expect(passwordAt(18.9)).rejects.toThrow('down');
});

test('a look-up that runs out of time while it waits for a login names the cloud, and counts as an outage', async () => {
  const lookUp = new AbortController();
  const login = sourceFor(ECR, imagesWith('aws', ECR), () => new Promise(() => {}))(lookUp.signal);
  lookUp.abort(timeoutError(8000));
  await expect(login).rejects.toThrow('needs a login from AWS, which gave none (no answer in time)');
  expect(await login.catch(isOutage)).toBe(true);
});

test.each([
  ['aws', '111122223333.dkr.ecr.*.amazonaws.com', ECR, true],
  ['aws', '111122223333.dkr.ecr.*.amazonaws.com', ECR.replace('1111', '9999'), false],
  ['aws', '*.amazonaws.com', '111122223333.dkr.ecr-fips.us-gov-west-1.amazonaws.com', true],
  ['aws', '*.on.aws', '111122223333.dkr-ecr.us-east-1.on.aws', true],
  ['aws', '*.amazonaws.com', '111122223333.dkr.ecr.s3-us-west-2.amazonaws.com', false],
  ['aws', '*.amazonaws.com', 'ec2-192-0-2-1.compute-1.amazonaws.com', false],
  ['aws', ECR, ECR.replace('1111', '9999'), false],
  ['GCP', 'gcr.io/acme', 'gcr.io', true],
  ['gcp', '*.pkg.dev/other', 'us-docker.pkg.dev', false],
  ['azure', '*.azurecr.io', 'acme.azurecr.io', true],
])('the %s login for %s goes to %s: %s', (cloud, pattern, host, expected) => {
  expect(sourceFor(host, imagesWith(cloud, pattern)) !== undefined).toBe(expected);
});

test('it never goes over plain HTTP', () => {
  expect(sourceFor(ECR, imagesWith('aws', ECR, { insecureRegistries: [ECR] }))).toBeUndefined();
});

test.each([
  ['aws', 'public.ecr.aws'],
  ['aws', 'acme.azurecr.io'],
  ['aws', '*'],
  ['gcp', 'notgcr.io'],
  ['gcp', '*.example.com'],
  ['azure', 'acme.azurecr.io.example.com'],
  ['azure', 'acme.azurecr.io:8443'],
])('the policy refuses the %s login for %s', (cloud, pattern) => {
  expect(() => imagesWith(cloud, pattern)).toThrow(/cloudLogins.*is not a private registry of/s);
});
