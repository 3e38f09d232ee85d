/** What the fault suites' replicas look up: images that cosign signed in a real registry, and the clouds' stand-ins. */
import { once } from 'node:events';
import http from 'node:http';
import https from 'node:https';
import { issueCertificate } from '../../../cli/certificates.ts';
import { CLOUD_HOSTS, cloudStandIns, cloudVariables } from '../../rig/clouds.ts';
import { isInPrivateNetwork } from '../../rig/private-network.ts';
import { temporaryFolder } from '../../rig/processes.ts';
import { startFront } from '../../rig/registry-front.ts';
import { dockerConfigFor, mountPullSecret, startRegistry } from '../../rig/registry.ts';
import { RELEASE, startSigstore } from '../../rig/sigstore.ts';

let copies = 0;

/**
 * A new name for an image, which no cache has seen: `signed/web:good` becomes `signed/web/copy-7:good`. The registry
 * serves it as the original.
 */
export const copyOf = (image: string) => image.replace(/:[\w-]+$/, `/copy-${++copies}$&`);

/** Serves copies, and takes 3 s to answer for a repository that ends in `/slow`. */
function serveCopies({ url }, response, pass) {
  const original = url.replace(/\/(copy-\d+|slow)\//, '/');
  if (url.includes('/slow/')) setTimeout(pass, 3000, original);
  else pass(original);
}

/** Resolves to the digest of each image, by its name. */
async function pushImages(registry, sigstore, key) {
  const stranger = { ...RELEASE, subject: 'https://github.com/other/web' };
  const signKeyless = (signer) => (image) =>
    sigstore.sign(image, 'Rekor v2', signer, { COSIGN_REPOSITORY: `${registry.host}/signatures` });
  const attest = (id) => (image) =>
    sigstore.attest(image, 'Rekor v1', 'slsaprovenance1', {
      buildDefinition: {},
      runDetails: { builder: { id } },
    });
  const images = {
    'pinned/web:good': undefined,
    'pinned/web:recalled': undefined,
    'signed/web:good': (image) => registry.sign(image, key, 'tag'),
    'signed/web:unsigned': undefined,
    'keyless/web:good': signKeyless(RELEASE),
    'keyless/web:stranger': signKeyless(stranger),
    'attested/web:good': attest('https://github.com/acme/builder'),
    'attested/web:other-builder': attest('https://github.com/other/builder'),
  };
  const digests = {};
  for (const [image, sign] of Object.entries(images)) {
    digests[image] = await registry.push(image);
    await sign?.(`${image}@${digests[image]}`);
  }
  return digests;
}

/** The clouds' libraries call public names and metadata servers, so they run only where those lead to loopback. */
async function startClouds(folder) {
  if (!isInPrivateNetwork()) return undefined;
  const standIns = cloudStandIns();
  const tls = await issueCertificate(CLOUD_HOSTS, 2);
  const servers = [
    https.createServer(tls, standIns.handle).listen(443, '127.0.0.1'),
    http.createServer(standIns.handle).listen(80, '127.0.0.1'),
  ];
  await Promise.all(servers.map((server) => once(server, 'listening')));
  // So that logins are renewed during every fault.
  standIns.lifeSeconds = 4;
  return Object.assign(standIns, {
    env: { ...cloudVariables(folder, tls.ca).identity, HOME: folder.path },
    stop: () => servers.forEach((server) => server.close().closeAllConnections()),
  });
}

/** Each replica needs `env` and `files`. `clouds` is there only under `npm run test:faults`. */
export async function startRegistries() {
  const folder = temporaryFolder();
  const running = [];
  const keep = async (starting) => (running.push(await starting), running.at(-1));
  const stop = () => Promise.all(running.map((server) => server?.stop())).finally(folder.remove);
  try {
    const registry = await keep(startRegistry());
    const withLogin = await keep(startRegistry({ auth: 'basic', storage: registry.storage }));
    const front = await keep(startFront(registry.host, serveCopies));
    const privateFront = await keep(startFront(withLogin.host, serveCopies));
    const sigstore = await keep(startSigstore(registry));
    const clouds = await keep(startClouds(folder));
    const key = await registry.newKey();
    mountPullSecret(folder.path, 'vendor', dockerConfigFor(privateFront.host));
    return {
      front,
      host: front.host,
      /** Has the same images, and wants the login in the pull secret `vendor`. */
      privateHost: privateFront.host,
      publicKey: key.publicKey,
      digests: await pushImages(registry, sigstore, key),
      clouds,
      env: { PULL_SECRET_DIRECTORY: folder.path, ...clouds?.env },
      files: { 'sigstore/public/trusted_root.json': JSON.stringify(sigstore.trustedRoot) },
      stop,
    };
  } catch (error) {
    await stop();
    throw error;
  }
}
