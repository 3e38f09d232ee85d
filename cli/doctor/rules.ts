/** Whether this cluster can enforce the `rules` of the last commit. admission-policies.ts checks that it has them. */
import { VersionApi } from '@kubernetes/client-node/dist/gen/index.js';
import { discover } from '../../app/cluster/api/discovery.ts';
import { nameOfKind } from '../../app/kubernetes/kinds.ts';
import type { UserRule } from '../../app/policy/rules.ts';
import { counted } from '../report/report.ts';
import type { Live } from './live.ts';
import { failed, ok, warning, type Result } from './result.ts';
import { minorVersionOf } from './versions.ts';

export async function checkRules({ cluster, rules }: Live): Promise<Result[]> {
  if (rules.length === 0) return [];
  const { gitVersion } = await cluster.api(VersionApi).getCode();
  const results = await versionProblems(rules, gitVersion);
  for (const { name, kinds } of rules) {
    for (const kind of kinds) {
      if (await discover(cluster, kind)) continue;
      const message = `Rule ${name} names ${nameOfKind(kind)}, which this cluster does not have.`;
      results.push(
        warning(message, 'Compare its spelling with `kubectl api-resources`, or install its CRD.'),
      );
    }
  }
  return results.length > 0
    ? results
    : [ok(`The cluster has the kinds and CEL functions of ${counted(rules.length, 'rule')}.`)];
}

export async function versionProblems(rules: readonly UserRule[], gitVersion: string): Promise<Result[]> {
  const { versionNeededBy } = await import('../../app/rules/user-rules/programs.ts');
  const minor = minorVersionOf(gitVersion);
  return rules
    .filter((rule) => versionNeededBy(rule) > minor)
    .map((rule) =>
      failed(
        `Kubernetes ${gitVersion} refuses rule ${rule.name}, and that stops the sync.`,
        `Upgrade to 1.${versionNeededBy(rule)} or later, or change the rule: see docs/rules.md.`,
      ),
    );
}
