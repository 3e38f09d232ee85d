import { Agent } from 'node:https';
import { pod, reviewOf } from '../../rig/objects.ts';
import { startWebhook } from '../../rig/webhook.ts';

const POLICY = 'images: { allow: [gcr.io/acme], mirrors: { hub.example: gcr.io/acme/hub } }';
const mirrored = (count) =>
  reviewOf(pod(Array.from({ length: count }, (_, index) => `hub.example/web:${index}`)));

let webhook, agent;
beforeAll(async () => {
  webhook = await startWebhook({ policy: POLICY });
  agent = new Agent({ keepAlive: true });
});
afterAll(() => (agent.destroy(), webhook.stop()));
const mutate = (body) => webhook.request('/mutate', { body, agent });

test('a review that follows a large answer at once is not lost, while the webhook is busy', async () => {
  const body = JSON.stringify(mirrored(900));
  async function caller() {
    for (let count = 0; count < 5; count++) expect((await mutate(body)).status).toBe(200);
  }
  await Promise.all(Array.from({ length: 4 }, caller));
});

test('only a large answer ends its connection', async () => {
  expect((await mutate(mirrored(50))).headers.connection).toBe('keep-alive');
  expect((await mutate(mirrored(900))).headers.connection).toBe('close');
});
