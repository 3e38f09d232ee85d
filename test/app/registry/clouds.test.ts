/** The built program with the clouds' real libraries and a real proxy, in a network that holds only stand-ins. */
import { writeFileSync } from 'node:fs';
import http from 'node:http';
import https from 'node:https';
import { connect, createServer } from 'node:net';
import { pipeline } from 'node:stream';
import { issueCertificate } from '../../../cli/certificates.ts';
import {
  CLOUD_HOSTS,
  ECR_API,
  ENTRA,
  METADATA,
  PUBLIC_REGISTRY,
  REGISTRIES,
  STS,
  cloudStandIns,
  cloudVariables,
} from '../../rig/clouds.ts';
import { startApiServer } from '../../rig/api-server.ts';
import { DIGEST, pod, reviewOf } from '../../rig/objects.ts';
import {
  NETWORK_TOOLS,
  OTHER_ADDRESS,
  startPrivateNetwork,
  withoutPrivateNetwork,
} from '../../rig/private-network.ts';
import { BIN, eventually, run, start } from '../../rig/processes.ts';
import { CLUSTER_TOOLS, describeUnless, describeWith } from '../../rig/suite.ts';
import { startWebhook } from '../../rig/webhook.ts';
import { policyOf } from './fixtures.ts';

const CLOUDS = Object.keys(REGISTRIES);
const IMAGES = CLOUDS.map((cloud) => `${REGISTRIES[cloud]}/acme/web:1`);
const EVERY_REGION = '111122223333.dkr.ecr.*.amazonaws.com';
const PROXY = 'http://robot:hush-proxy@127.0.0.1:3128';

describeWith([...NETWORK_TOOLS, ...CLUSTER_TOOLS, 'tinyproxy', 'curl'], 'in a private network', () =>
  describeUnless(withoutPrivateNetwork(), 'with stand-ins for the clouds', () => {
    const clouds = cloudStandIns();
    let network, tls, servers, proxy, noIdentity, identity;
    const write = (name, content) => (
      writeFileSync(network.folder.file(name), content),
      network.folder.file(name)
    );
    const inside = (env, ...words) => {
      const [command, ...args] = [...network.launcher(env), ...words];
      return [command, args, { cwd: network.folder.path }];
    };
    const policyWith = (images = {}) => {
      const hosts = [...Object.values(REGISTRIES), PUBLIC_REGISTRY, OTHER_ADDRESS, EVERY_REGION];
      const cloudLogins = CLOUDS.map((cloud) => ({
        cloud,
        registries: [cloud === 'aws' ? EVERY_REGION : REGISTRIES[cloud]],
      }));
      return policyOf({ allow: hosts, pinDigests: hosts, cloudLogins, ...images });
    };
    /** Resolves to the causes of the look-ups that `check --online` reports as failed. */
    async function check(images, env, policy = {}) {
      write('policy.yaml', policyWith(policy));
      write('pod.json', JSON.stringify(pod(images)));
      const { code, stdout, stderr } = await run(
        ...inside(env, process.execPath, BIN, 'check', '--online', 'pod.json'),
      );
      expect(stdout + stderr).not.toContain('hush');
      const causes = [...stdout.matchAll(/could not be pinned to a digest: the registry \S+ (.*) \[/g)].map(
        ([, cause]) => cause,
      );
      expect({ code, stdout, stderr }).toMatchObject({ code: causes.length > 0 ? 1 : 0 });
      return causes;
    }
    /** The hosts that the proxy has been asked for since the test began. */
    const proxied = () =>
      new Set(
        [...proxy.seen.stdout.matchAll(/Request \(.*?\): \w+ (?:http:\/\/)?([^:/ ]+)/g)].map(
          ([, host]) => host,
        ),
      );

    beforeAll(async () => {
      const bucket = '111122223333.dkr.ecr.s3.amazonaws.com';
      network = await startPrivateNetwork([...CLOUD_HOSTS, bucket]);
      tls = await issueCertificate([...CLOUD_HOSTS, bucket, OTHER_ADDRESS], 2);
      servers = [https.createServer(tls, clouds.handle), http.createServer(clouds.handle)];
      await network.listen(servers[0], 443);
      await network.listen(servers[1], 80);
      const config = 'Port 3128\nListen 127.0.0.1\nBasicAuth robot hush-proxy\nLogLevel Connect\n';
      proxy = start(...inside({}, 'tinyproxy', '-d', '-c', write('tinyproxy.conf', config)));
      await proxy.ready(async () =>
        expect(await run(...inside({}, 'curl', '-s', '127.0.0.1:3128'))).toMatchObject({ code: 0 }),
      );

      ({ noIdentity, identity } = cloudVariables(network.folder, tls.ca));
    });
    beforeEach(() => {
      clouds.reset();
      proxy.seen.stdout = '';
    });
    afterAll(async () => {
      for (const server of servers ?? []) server.close().closeAllConnections();
      await proxy?.stop();
      await network?.stop();
    });

    test("each cloud's identity opens its registry, with one login for many images", async () => {
      expect(
        await check(
          IMAGES.flatMap((image) => [image, `${image}.1`, `${image}.2`]),
          identity,
        ),
      ).toEqual([]);
      expect(CLOUDS.map((cloud) => clouds.loginsUsed[cloud].size)).toEqual([1, 1, 1]);
    });

    test('audit --online uses them too', async () => {
      const api = await startApiServer();
      const port = Number(new URL(api.url).port);
      const relay = createServer((socket) => pipeline(socket, connect(port, '127.0.0.1'), socket, () => {}));
      try {
        await network.listen(relay, port);
        await api.call('POST', '/api/v1/namespaces/default/pods', pod(IMAGES));
        write('policy.yaml', policyWith());
        const env = { ...identity, KUBECONFIG: api.kubeconfig() };
        expect(
          await run(...inside(env, process.execPath, BIN, 'audit', '--online', '--strict')),
        ).toMatchObject({ code: 0 });
        expect(CLOUDS.map((cloud) => clouds.loginsUsed[cloud].size)).toEqual([1, 1, 1]);
      } finally {
        relay.close();
        await api.stop();
      }
    });

    test('EKS Pod Identity works too', async () => {
      const env = {
        ...noIdentity,
        AWS_CONTAINER_CREDENTIALS_FULL_URI: 'http://127.0.0.1/v1/credentials',
        AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE: network.folder.file('token'),
      };
      expect(await check(IMAGES[0], env)).toEqual([]);
    });

    test('a host that matches the pattern and is no registry of the cloud gets no token', async () => {
      clouds.intercept = () => [401, '', { 'WWW-Authenticate': 'Basic realm="x"' }];
      expect(await check('111122223333.dkr.ecr.s3.amazonaws.com/web:1', identity)).toEqual([
        expect.stringContaining('without credentials'),
      ]);
      expect(clouds.seen.map(({ headers }) => headers.authorization)).toEqual([undefined]);
    });

    test('a missing identity is named', async () => {
      expect(await check(IMAGES, noIdentity)).toEqual(
        ['AWS', 'Google Cloud', 'Azure'].map(
          (cloud) => `needs a login from ${cloud}, which gave none (no identity was found)`,
        ),
      );
    });

    test("a refused identity gives the cloud's error code, and not its message", async () => {
      const token = write('wrong-token', 'hush-wrong');
      clouds.intercept = ({ host, path }) =>
        host === METADATA && path.endsWith('/token') ? [403, 'hush'] : undefined;
      expect(
        await check(IMAGES, {
          ...identity,
          AWS_WEB_IDENTITY_TOKEN_FILE: token,
          AZURE_FEDERATED_TOKEN_FILE: token,
        }),
      ).toEqual([
        expect.stringContaining('(AccessDenied, status 403)'),
        expect.stringContaining('(status 403)'),
        expect.stringContaining('(AADSTS700213)'),
      ]);
    });

    test('the webhook renews each login before it ends, and takes a 503 from a cloud for an outage', async () => {
      clouds.lifeSeconds = 1;
      const webhook = await startWebhook({ policy: policyWith(), launcher: network.launcher(identity) });
      const ask = async (path, ...flags) =>
        (
          await run(
            ...inside(
              {},
              'curl',
              '-s',
              '--cacert',
              webhook.folder.file('ca.pem'),
              ...flags,
              webhook.url + path,
            ),
          )
        ).stdout;
      const review = async (images) =>
        JSON.parse(
          await ask(
            '/mutate',
            '--header',
            'Content-Type: application/json',
            '--data',
            JSON.stringify(reviewOf(pod(images))),
          ),
        ).response;
      writeFileSync(webhook.folder.file('ca.pem'), webhook.tls.ca);
      try {
        await eventually(async () =>
          expect(atob((await review(IMAGES)).patch).split(DIGEST)).toHaveLength(4),
        );
        let tag = 0;
        await eventually(async () => {
          await review(IMAGES.map((image) => `${image}.${tag++}`));
          expect(Math.min(...CLOUDS.map((cloud) => clouds.loginsUsed[cloud].size))).toBeGreaterThan(1);
        });
        clouds.intercept = ({ host, path }) =>
          [STS, ENTRA].includes(host) || (host === METADATA && path.endsWith('/token'))
            ? [503, 'hush']
            : undefined;
        await eventually(async () => {
          await review(IMAGES.map((image) => `${image}.${tag++}`));
          const failures = [
            ...(await ask('/metrics')).matchAll(/failures_total{registry="(.*)",reason="(.*)"} [1-9]/g),
          ];
          expect(failures.map(([, host, reason]) => `${host} ${reason}`).sort()).toEqual(
            Object.values(REGISTRIES)
              .map((host) => `${host} outage`)
              .sort(),
          );
        }, 60_000);
        expect(webhook.seen.stdout + webhook.seen.stderr).not.toContain('hush');
      } finally {
        await webhook.stop();
      }
    });

    describe('and a proxy', () => {
      test('registries and clouds are reached through it, and the metadata server is not', async () => {
        expect(await check(IMAGES, { ...identity, HTTPS_PROXY: PROXY, HTTP_PROXY: PROXY })).toEqual([]);
        await eventually(() =>
          expect(proxied()).toEqual(new Set([...Object.values(REGISTRIES), STS, ECR_API, ENTRA])),
        );
      });

      test('NO_PROXY is followed for each host', async () => {
        const env = { ...identity, https_proxy: PROXY, no_proxy: `${STS}, .example,192.0.2.0/24` };
        expect(await check([IMAGES[0], `${PUBLIC_REGISTRY}/web`, `${OTHER_ADDRESS}/web`], env)).toEqual([]);
        await eventually(() => expect(proxied()).toEqual(new Set([REGISTRIES.aws, ECR_API])));
      });

      test('certificates are checked through the tunnel, also for an IP address', async () => {
        const images = [`${PUBLIC_REGISTRY}/web`, `${OTHER_ADDRESS}/web`];
        expect(await check(images, { HTTPS_PROXY: PROXY })).toEqual(
          images.map(() => expect.stringContaining('images.registryAuthorities')),
        );
        expect(await check(images, { HTTPS_PROXY: PROXY }, { registryAuthorities: [tls.ca] })).toEqual([]);
        await eventually(() => expect(proxied()).toEqual(new Set([PUBLIC_REGISTRY, OTHER_ADDRESS])));
      });

      test('plain HTTP goes by HTTP_PROXY', async () => {
        expect(
          await check(
            `${PUBLIC_REGISTRY}/web`,
            { HTTP_PROXY: PROXY },
            { insecureRegistries: [PUBLIC_REGISTRY] },
          ),
        ).toEqual([]);
        await eventually(() => expect(proxied()).toEqual(new Set([PUBLIC_REGISTRY])));
      });

      test.each([
        [
          'http://robot:hush-wrong@127.0.0.1:3128',
          /the proxy 127.0.0.1:3128 opened no tunnel: it answered 40[17]$/,
        ],
        ['robot:hush@127.0.0.1:1', /the proxy 127.0.0.1:1 opened no tunnel: connect ECONNREFUSED/],
        ['socks5://robot:hush@127.0.0.1:3128', /HTTPS_PROXY is not an http:\/\/ or https:\/\/ URL/],
      ])('a failure of %s is not blamed on the registry', async (HTTPS_PROXY, cause) => {
        expect(await check(`${PUBLIC_REGISTRY}/web`, { ...noIdentity, HTTPS_PROXY })).toEqual([
          expect.stringMatching(cause),
        ]);
        expect(clouds.seen).toEqual([]);
      });
    });
  }),
);
