/** The part of `init` that sets `mutatingPolicies` to what the cluster serves. */
import { connect } from '../../app/cluster/api/client.ts';
import { mutatingPolicyVersions } from '../../app/cluster/api/mutating-policies.ts';
import { readClusterSettings, setsOwnSetting } from '../../infra/cluster-config.ts';
import { clustersIn } from '../../infra/clusters.ts';
import { readRequired, type Changes, type ForkFiles } from '../../infra/fork-files.ts';
import { layoutOf, type Layout } from '../../infra/layout.ts';
import { INIT_TIMEOUT_MS } from './kubeconfig.ts';
import { withClusterSettings, withSettings } from './settings-file.ts';

/** A value in the cluster's own file stays. `note` is for the user. */
export async function chooseMutatingPolicies(
  files: ForkFiles,
  layout: Layout,
  context: string | undefined,
): Promise<{ readonly changes: Changes; readonly note?: string }> {
  if (setsOwnSetting(files, layout.cluster, 'mutatingPolicies')) return { changes: {} };
  const current = readClusterSettings(files, layout.cluster).mutatingPolicies;
  let served: string;
  try {
    served = (await mutatingPolicyVersions(connect(context), { timeoutMs: INIT_TIMEOUT_MS }))[0] ?? 'off';
  } catch {
    // The base's value may be what another cluster serves, and `off` is right on any cluster.
    if (current !== 'off') {
      const note = `This cluster could not be asked, so it gets mutatingPolicies: off in place of the base's ${current}. \`doctor\` says what it serves.`;
      return { changes: Object.fromEntries([edit(files, layout, 'off')]), note };
    }
    const note = `mutatingPolicies stays ${current}, since the cluster could not be asked. \`doctor\` says what it serves.`;
    return { changes: {}, note };
  }
  if (served === current) return { changes: {} };

  // The default cluster's settings are also the base, so each cluster that inherits the old value is given it.
  const inheriting = (layout.isDefault ? clustersIn(files).map(layoutOf) : []).filter(
    ({ cluster, isDefault }) => !isDefault && !setsOwnSetting(files, cluster, 'mutatingPolicies'),
  );
  return {
    changes: Object.fromEntries([
      edit(files, layout, served),
      ...inheriting.map((other) => edit(files, other, current)),
    ]),
    note: `This cluster gets mutatingPolicies: ${served}, to match what it serves.`,
  };
}

function edit(
  files: ForkFiles,
  { isDefault, settingsFile }: Layout,
  mutatingPolicies: string,
): [string, string] {
  const [text, values] = [readRequired(files, settingsFile), { mutatingPolicies }];
  return [
    settingsFile,
    isDefault ? withSettings(text, values) : withClusterSettings(text, values, settingsFile),
  ];
}
