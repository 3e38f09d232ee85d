/** Expressions with their results. program.test.ts runs them offline, and agreement.test.ts in a real API server. */

/** `object.spec` in every expression. */
export const SPEC = {
  name: 'Web-Ünï😀code',
  count: 3,
  ratio: 0.5,
  on: true,
  nothing: null,
  empty: [],
  ports: [{ port: 80, name: 'http' }, { port: 443 }],
  numbers: [3, 1, 2],
  mixed: [1, 'a', { b: 2 }],
  labels: { team: 'shop', constructor: 'x', 'app.kubernetes.io/name': 'web' },
  memory: '1536Mi',
};

const lines = (text: TemplateStringsArray): string[] =>
  text.raw[0]
    .trim()
    .split(/\n\s*/)
    .map((line) => line.replaceAll('@', 'object.spec').replaceAll('(at)', '@'));

export const TRUE = lines`
  @.count == 3 && @.count == 3.0 && @.count > 2.5 && @.ratio < 1 && @.count / 2 == 1 && -@.count % 2 == -1
  @.count != '3' && @.nothing == null && @.name != null && @.mixed == @.mixed && @.mixed[2] == {'b': 2}
  type(@.count) == int && type(@.ratio) == double && type(@.labels) == map && type(@.empty) == list
  has(@.ports[0].name) && !has(@.ports[1].name) && has(@.nothing) && !has(@.toString) && !has(@.?no.such)
  @.labels.constructor == 'x' && 'constructor' in @.labels && !('__proto__' in @.labels)
  {'constructor': 1}.constructor == 1 && {1: 'a'}.all(k, k == 1) && size({}) == 0
  @.?no.such.orValue(1) == 1 && @.labels[?'team'].value() == 'shop' && !@.ports[?5].hasValue()
  @.?no.or(@.?count) == optional.of(3) && @.?no == optional.none() && @.?on != optional.of(false)
  @.count.orValue(1) == 3 && @.ports.orValue([]).all(p, p.port > 1) && @.labels.orValue({}).team == 'shop'
  'shop' in [@.labels[?'team'].orValue(''), 'a'] && @.?labels.team.orValue('') != null && @.?labels[?'no'].orValue(true)
  @.mixed.filter(x, x != 1)[?0].orValue(0) == 'a' && @.ports[?0].orValue({}).port == 80 && @.ports.last().orValue(null) != null
  @.?count.optMap(n, n + 1).value() == 4 && !@.?labels.optFlatMap(l, l.?no).hasValue()
  !optional.ofNonZeroValue(@.empty).hasValue() && optional.ofNonZeroValue(@.count).hasValue()
  @.numbers.first().value() == 3 && @.numbers.last().value() == 2 && !@.empty.first().hasValue()
  @.no.such == 1 || true
  !(@.no.such == 1 && false)
  @.ports.exists(p, p.name == 'http') && !@.ports.all(p, p.name == 'https')
  @.numbers.filter(n, n > 1).map(n, n * 2) == [6, 4] && @.numbers.map(n, n > 2, n) == [3]
  @.numbers.exists_one(n, n == 1) && @.empty.all(x, false) && @.labels.exists(k, k == 'team')
  @.labels.all(k, v, @.labels[k] == v) && @.numbers.exists(i, n, i == 1 && n == 1)
  @.numbers.existsOne(i, n, i == n) == false || @.numbers.exists_one(i, n, n == 3)
  @.numbers.transformList(i, n, i + n) == [3, 2, 4] && @.numbers.transformList(i, n, i > 1, n) == [2]
  @.labels.transformMap(k, v, k == 'team', v + '!') == {'team': 'shop!'}
  @.numbers.all(n, @.numbers.exists(n, n == 1)) && [[1]].all(x, x.all(x, x == 1))
  size(@.name) == 12 && @.name.charAt(7) == '😀' && @.name.indexOf('code') == 8 && @.name.substring(8) == 'code'
  @.name.lowerAscii() == 'web-Ünï😀code' && @.name.upperAscii() == 'WEB-ÜNï😀CODE'
  'abab'.lastIndexOf('a') == 2 && 'abab'.indexOf('a', 1) == 2 && 'abab'.lastIndexOf('a', 1) == 0 && 'a'.indexOf('b') == -1
  'a,b,c'.split(',', 2) == ['a', 'b,c'] && 'a😀'.split('') == ['a', '😀'] && 'a'.split(',', 0) == [] && ''.split(',') == ['']
  'aaa'.replace('a', '$&') == '$&$&$&' && 'aaa'.replace('a', 'b', 2) == 'bba' && 'ab'.replace('', '-') == '-a-b-'
  'aa'.replace('a', 'b', 0) == 'aa' && 'ab'.replace('', '-', 2) == '-a-b'
  ' \u0085a b\n'.trim() == 'a b' && '\ufeffa'.trim() != 'a' && '  '.trim() == ''
  ['a', 'b'].join('-') == 'a-b' && @.empty.join() == '' && strings.quote('a"b') == '"a\\"b"'
  '%s has %d, 100%%'.format([@.labels.team, 3]) == 'shop has 3, 100%'
  @.name.startsWith('Web') && @.name.endsWith('de') && @.name.contains('-') && 'a' + 'b' < 'b'
  'ABC'.matches('(?i)^abc$') && 'é'.matches(r'^\pL$') && 'a'.matches('[[:alpha:]]') && !'a\n'.matches('^a$')
  matches('a.b', r'\Q.\E') && '😀'.matches('^.$') && 'ab'.matches(r'(?P<first>a)b\z')
  'a12b345'.find('[0-9]+') == '12' && 'a'.find('b') == '' && 'a12b345'.findAll('[0-9]+') == ['12', '345']
  'a1b2'.findAll('[0-9]', 1) == ['1'] && 'baab'.findAll('a*') == ['', 'aa', '']
  @.numbers.sum() == 6 && @.numbers.min() == 1 && @.numbers.max() == 3 && !@.numbers.isSorted() && ['a', 'b'].isSorted()
  [0.5, 1.0].sum() == 1.5 && @.empty.sum() == 0 && @.numbers.indexOf(2) == 2 && [1, 1].lastIndexOf(1) == 1
  sets.contains(@.numbers, [1, 3]) && sets.equivalent([1, 1], [1]) && !sets.intersects(@.numbers, [4])
  2 in @.numbers && 'a' in @.mixed && @.count in [3] && @.numbers + [4] == [3, 1, 2, 4]
  int('-12') == -12 && int('+1') == 1 && int(2.9) == 2 && int(1u) == 1 && double('1.5') == 1.5 && bool('true')
  string(@.count) == '3' && string(@.ratio) == '0.5' && string(@.on) == 'true' && string(b'a') == 'a'
  timestamp('2030-01-31T12:00:00Z') + duration('36h') > timestamp('2030-02-01T00:00:00+01:00')
  timestamp('2030-01-31T12:00:00Z').getFullYear() == 2030 && int(timestamp(60)) == 60 && string(duration('1m')) == '60s'
  quantity(@.memory) == quantity('1.5Gi') && quantity('1Gi').isGreaterThan(quantity('1G')) && quantity('1e3') == quantity('1k')
  quantity('500m').compareTo(quantity('0.5')) == 0 && quantity('1n').isLessThan(quantity('1u')) && sign(quantity('-1')) == -1
  quantity('1k').add(24).asInteger() == 1024 && quantity('1').sub(quantity('250m')).asApproximateFloat() == 0.75
  quantity('2Gi').isInteger() && !quantity('1m').isInteger() && quantity('0.0000000001') == quantity('1n')
  isQuantity('.5') && isQuantity('1.') && isQuantity('+1E') && !isQuantity('1K') && !isQuantity('1 Gi') && !isQuantity('1GB') && !isQuantity('')
  url('https://me(at)Shop.example:443/a/../b%20c?x=1&x=2+3&y').getHost() == 'Shop.example:443'
  url('HTTPS://shop.example:443/a/../b%20c').getEscapedPath() == '/a/../b%20c' && url('HTTPS://a').getScheme() == 'https'
  url('https://a.example/?x=1&x=2+3&y#z').getQuery() == {'x': ['1', '2 3'], 'y': ['']}
  url('http://[::1]:80').getHostname() == '::1' && url('http://[::1]:80').getPort() == '80' && url('/a').getHost() == ''
  isURL('/path') && !isURL('shop.example') && !isURL('../a') && !isURL('')
  isIP('10.0.0.1') && isIP('::1') && !isIP('10.0.0.01') && !isIP('10.1') && !isIP('fe80::1%eth0') && !isIP('::ffff:1.2.3.4')
  ip('2001:DB8:0:0::1') == ip('2001:db8::1') && string(ip('2001:DB8:0:0::1')) == '2001:db8::1' && !ip.isCanonical('2001:DB8::1')
  ip('::1').family() == 6 && ip('127.1.2.3').isLoopback() && ip('::').isUnspecified() && ip('fe80::1').isLinkLocalUnicast()
  ip('10.0.0.1').isGlobalUnicast() && !ip('255.255.255.255').isGlobalUnicast() && ip('ff02::1').isLinkLocalMulticast()
  cidr('10.0.0.0/8').containsIP('10.2.3.4') && !cidr('10.0.0.0/8').containsIP(ip('::1')) && cidr('::/0').containsCIDR('fd00::/8')
  cidr('10.1.2.3/16').masked() == cidr('10.1.0.0/16') && cidr('10.1.2.3/16').ip() == ip('10.1.2.3') && cidr('fd00::1/8').prefixLength() == 8
  !cidr('10.0.0.0/16').containsCIDR('10.0.0.0/8') && !isCIDR('10.0.0.0/33') && !isCIDR('10.0.0.0') && !isCIDR('10.0.0.0/08')
  @.on ? 1 < 2 == true : false // a comment
`;

export const FALSE = lines`
  @.count == 4
  @.ports.all(p, p.port < 100 && p.name != '')
  @.labels.all(k, v, v == 'shop')
`;

export const ERRORS = lines`
  @.no == 1
  has(@.no.such)
  has(@.ports.port)
  @.?ports.port.hasValue()
  @.ports[2].port == 1
  @.ports.all(p, p.name == 'http')
  @.ports.filter(p, p.name == 'http') != []
  @.count + @.ratio > 0
  @.count.startsWith('3')
  @.name > 1
  size(@.nothing) == 0
  @.count.all(x, true)
  @.count.all(k, v, true)
  @.?no.value() == 1
  @.count / 0 == 1
  9223372036854775807 + @.count > 0
  int(@.empty.join()) == 0
  int('0b' + '1') == 1
  int(1e20 * @.ratio) > 0
  @.name.substring(13) == ''
  @.name.substring(2, 1) == ''
  @.name.matches(@.name + '(')
  @.mixed.join() == ''
  @.empty.min() == 0
  timestamp('2030-02-3' + '0T00:00:00Z') > timestamp(0)
  quantity(@.count) == quantity('3')
  quantity(@.name).isInteger()
  quantity('1m').asInteger() == 0
  url(@.name).getHost() == ''
  ip(@.name).family() == 4
  cidr('10.0.0.0/8').containsIP('10')
`;

/** True in the API server. */
export const UNKNOWN = lines`
  semver('1.2.3').major() == 1
  !format.dns1123Label().validate('web').hasValue()
  '%.1f'.format([@.ratio]) == '0.5'
  !quantity('1.5Gi').isInteger()
  isURL('mailto:someone')
`;

/** What the API server does not compile, with our message. */
export const REFUSED = [
  ['object.spec.count ==', 'is not valid CEL at its end: Unexpected token: EOF.'],
  ["object.kind = 'Pod'", /^is not valid CEL at `= 'Pod'`/],
  ['object.kind == “Pod”', /Use straight quotes/],
  [
    'object.kind == Pod',
    'reads "Pod", which is not a variable here. Quote it if it is text, or use one of: object.',
  ],
  ['size(object.spec)', 'must be a Boolean, but its type is int.'],
  ['object.spec.on', 'must be a Boolean, but a field may hold anything. Compare it, as in `... == true`.'],
  ['object.?spec.on.orValue(true)', /a field may hold anything/],
  ['object.?spec.on == true', 'has a type error: no such overload: optional<dyn> == bool.'],
  ['cel.bind(x, 1, x == 1)', 'calls a method that rules do not have: bind().'],
  ["b'{}'.json() == {}", 'calls a method that rules do not have: json().'],
  ["object.kind.toLowerCase() == 'pod'", 'calls a method that rules do not have: toLowerCase().'],
  ['now() > timestamp(0)', 'calls a function that rules do not have: now().'],
  ['object.kind.startsWith(1)', "has a type error: found no matching overload for 'startsWith(dyn, int)'."],
  ["object.kind in ['a', 1]", /List elements must have the same type/],
  ["'a' in [object.kind, 'b']", /List elements must have the same type/],
  ["1 == 'a'", /no such overload: int == string/],
  ["has(object['kind'])", 'must give has() a field: has(a.b).'],
  ['object.spec.all(k, k, true)', 'must give all() a name for each of its variables.'],
  ["object.kind.matches('(?=a)')", /^has a regular expression that RE2 refuses/],
  ["duration('1d') > duration('1h')", "has a conversion that always fails: duration('1d')."],
  ["timestamp('2030-01-01') > timestamp(0)", /always fails/],
  ["int('one') == 1", /always fails/],
  ["'%s %s'.format([1]) == ''", 'gives format() a list of 1, where its text takes 2.'],
  ['object.?spec.all(k, v, true)', 'loops over optional<dyn>, which is no list or map.'],
  ["['a'].all(index, item, index == item)", /no such overload: int == string/],
  ["object.kind.split('.').sum() == ''", 'has a type error: list<string> cannot be summed.'],
  ['[object.kind, []] != []', 'has [] among items of another type. Wrap each item in dyn().'],
  ['object.kind.orValue(1).hasValue()', /no matching overload/],
  ["object.metadata.labels[?'team'].orValue('') != null", /no such overload: string != null/],
  ["object.metadata.?labels['team'].orValue('') > 1", /no such overload: string > int/],
  [
    "'a' in [object.metadata.?labels[?'a'].orValue(''), object.kind]",
    /List elements must have the same type/,
  ],
  ["object.spec.args.first().orValue('') == null", /no such overload: string == null/],
  ['object[null] == 1', 'has an index that is no key or position: null.'],
  ["type(object).name == ''", /reads a field of a type/],
  ['9223372036854775808 > 0', /too large for an int/],
];
