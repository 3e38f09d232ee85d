import { writeFileSync } from 'node:fs';
import { issueCertificate } from '../../../cli/certificates.ts';
import { startApiServer } from '../../rig/api-server.ts';
import { install } from '../../rig/install.ts';
import { pod } from '../../rig/objects.ts';
import { temporaryFolder } from '../../rig/processes.ts';
import { CLUSTER_TOOLS, describeWith } from '../../rig/suite.ts';

describeWith(CLUSTER_TOOLS, 'an API server that sends webhooks a client certificate', () => {
  const folder = temporaryFolder();
  let api, installed;

  beforeAll(async () => {
    const { ca, cert, key } = await issueCertificate(['apiserver'], 1, 'clientAuth');
    const user = { 'client-certificate-data': btoa(cert), 'client-key-data': btoa(key) };
    const common = { apiVersion: 'apiserver.config.k8s.io/v1' };
    const configuration = { ...common, kind: 'WebhookAdmissionConfiguration' };
    const plugin = {
      name: 'ValidatingAdmissionWebhook',
      configuration: { ...configuration, kubeConfigFile: folder.file('kubeconfig') },
    };
    const files = {
      'ca.crt': ca,
      kubeconfig: JSON.stringify({ apiVersion: 'v1', kind: 'Config', users: [{ name: '*', user }] }),
      admission: JSON.stringify({ ...common, kind: 'AdmissionConfiguration', plugins: [plugin] }),
    };
    for (const [name, text] of Object.entries(files)) writeFileSync(folder.file(name), text, { mode: 0o600 });
    api = await startApiServer({ flags: [`--admission-control-config-file=${folder.file('admission')}`] });
    installed = await install(api, 'images: { allow: [docker.io/library] }', { replicas: 0 });
  });
  afterAll(async () => {
    await installed?.stop();
    await api?.stop();
    folder.remove();
  });

  test.each([
    ['apiserver', 'comes from an untrusted registry'],
    ['somebody-else', 'failed calling webhook'],
  ])('is answered only under its own name: %s', async (name, message) => {
    await installed.addReplica({ args: ['--client-ca', folder.file('ca.crt'), '--client-name', name] });
    const { text } = await api.request('POST', '/api/v1/namespaces/default/pods', {
      body: pod('evil.test/web'),
    });
    await installed.stopReplicas();
    expect(text).toContain(message);
  });
});
