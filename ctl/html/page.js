// @ts-check
// Finding one's way: the index, the filter, folded lists and links. It draws what comes into view.

const ROWS_SHOWN = 20;
const PLOTS_SHOWN = 12;
const TIMELINES_SHOWN = 3;
const LISTS = '.table tbody, .plots, .timelines';

/** @type {WeakMap<Element, Map<string, HTMLElement>>} */
const figuresBySection = new WeakMap();
/** @type {WeakMap<Element, HTMLButtonElement>} */
const unfoldButtons = new WeakMap();
/** @type {Set<Element>} */
const undrawn = new Set(all(document, 'figure, .table'));

/** @type {(element: Element) => Element} */
const sectionOf = element => element.closest('section') ?? document.body;

/**
 * @param {Element} near a table or a figure of the same process
 * @param {'plot' | 'slow'} kind
 * @param {string} name
 * @param {string | undefined} clock any, if it is not known
 * @param {string} program which only a diff needs
 * @returns {HTMLElement | undefined}
 */
function findFigure(near, kind, name, clock, program = textOf(near, '.program')) {
	const section = sectionOf(near);
	let figures = figuresBySection.get(section);

	if (!figures) {
		figuresBySection.set(section, figures = new Map());
		for (const figure of all(section, '.plot, .slow').reverse())
			for (const key of [figure.dataset.clock, undefined])
				figures.set(JSON.stringify([figure.classList[0], textOf(figure, '.program'),
					textOf(figure, 'b'), key]), figure);
	}
	return figures.get(JSON.stringify([kind, program, name, clock]));
}

/**
 * @param {HTMLElement} target
 * @param {HTMLAnchorElement} link
 */
function linkTo(target, link) {
	link.href = `#${target.id}`;
	link.addEventListener('click', () => reveal(target));
}

/** @param {HTMLElement | null} target which the filter or a fold may have hidden */
function reveal(target) {
	target?.classList.remove('folded');
	target?.removeAttribute('hidden');
	if (target)
		draw(target);
}

/**
 * Shows the first few of a list's items that the filter lets through, and a button for the rest.
 * @param {HTMLElement} list a table's body, or figures
 */
function fold(list) {
	const limit = list.matches('.whole') ? Infinity : list.matches('.plots') ? PLOTS_SHOWN
		: list.matches('.timelines') ? TIMELINES_SHOWN : ROWS_SHOWN;
	const items = [...list.children].filter(item => !item.hasAttribute('hidden'));
	let button = unfoldButtons.get(list);

	items.forEach((item, i) => item.classList.toggle('folded', i >= limit && !item.matches('.bad')));
	list.classList.add('ready');
	if (!button && items.length > limit) {
		unfoldButtons.set(list, button = add(list, 'button', 'unfold'));
		(list.closest('.table') ?? list).after(button);
		button.addEventListener('click', () => {
			list.classList.add('whole');
			fold(list);
		});
	}
	if (button)
		Object.assign(button, { hidden: items.length <= limit,
			textContent: `Show all ${items.length.toLocaleString('en')}` });
}

/** @type {(table: HTMLTableElement) => number} */
const nameColumn = table => Number(headingsOf(table)[0] === 'program');

/** @param {HTMLTableElement} table */
function enliven(table) {
	const headings = headingsOf(table), column = nameColumn(table);

	for (const row of table.tBodies[0].rows) {
		const name = row.cells[column].textContent ?? '';
		const program = cellText(row, headings.indexOf('program'));
		const plot = findFigure(table, 'plot', name, unitText(row, headings.indexOf('clock')), program) ??
			findFigure(table, 'plot', name, undefined, program);

		if (plot) {
			row.cells[column].textContent = '';
			linkTo(plot, add(row.cells[column], 'a', '', name));
		}
	}
	for (const row of table.rows)
		row.cells[column].classList.add('name');
	table.tHead?.addEventListener('click', ({ target }) => {
		const heading = target instanceof Element && target.closest('th');

		if (heading) {
			sortBy(table, heading);
			fold(table.tBodies[0]);
		}
	});
}

/** @param {Element} element */
function draw(element) {
	if (!undrawn.delete(element) || !(element instanceof HTMLElement))
		return;
	if (element.matches('.plot'))
		drawPlot(element);
	else if (element.matches('.flame'))
		drawFlame(element);
	else if (element.matches('.slow'))
		drawSlowCalls(element);
	else
		enliven(element.getElementsByTagName('table')[0]);
}

/**
 * Leaves all of a section whose heading matches, and else its stats that do.
 * @param {HTMLElement} section
 * @param {string} wanted in lower case
 * @returns {number} how many stats are left
 */
function filterSection(section, wanted) {
	const isWhole = textOf(section, 'h2').toLowerCase().includes(wanted);
	const left = new Set();
	/** @type {(item: HTMLElement, name: string) => void} */
	const sift = (item, name) => {
		item.hidden = !isWhole && !name.toLowerCase().includes(wanted);
		if (!item.hidden)
			left.add(name);
	};

	for (const table of section.querySelectorAll(/** @type {'table'} */ ('.table > table'))) {
		const column = nameColumn(table), rows = [...table.tBodies[0].rows];

		rows.forEach(row => sift(row, `${cellText(row, column - 1)} ${cellText(row, column)}`.trim()));
		table.parentElement?.toggleAttribute('hidden', rows.every(row => row.hidden));
	}
	for (const figure of all(section, '.plot, .slow'))
		sift(figure, `${textOf(figure, '.program')} ${textOf(figure, 'b')}`.trim());
	all(section, LISTS).forEach(fold);
	section.hidden = !isWhole && !left.size;
	return isWhole ? 0 : left.size;
}

function addNavigation() {
	const sections = all(document, 'section'), nav = document.querySelector('nav');

	if (!nav)
		return;

	const label = sections.length > 1 ? 'Filter by process or stat' : 'Filter by stat';
	const filter = Object.assign(add(nav, 'input'), { type: 'search', placeholder: label, ariaLabel: label });
	const found = add(nav, 'output');
	const index = Object.assign(add(nav, 'ol'), { hidden: sections.length < 2 });
	const items = sections.map((section, i) => {
		const item = add(index, 'li');

		section.id = `process-${i + 1}`;
		linkTo(section, add(item, 'a', '', textOf(section, 'h2')));
		return { section, item, hits: add(item, 'span') };
	});

	filter.addEventListener('input', () => {
		for (const { section, item, hits } of items) {
			const count = filterSection(section, filter.value.trim().toLowerCase());

			item.hidden = section.hidden;
			hits.textContent = count ? ` ${counted(count, 'stat')}` : '';
		}
		found.textContent = sections.every(section => section.hidden) ? 'Nothing matches.' : '';
	});
}

const viewWatcher = new IntersectionObserver(changes => {
	for (const { target } of changes.filter(change => change.isIntersecting)) {
		viewWatcher.unobserve(target);
		draw(target);
	}
}, { rootMargin: '100%' });

all(document, '.plot').forEach((plot, i) => { plot.id = `stat-${i + 1}`; });
all(document, '.slow').forEach((figure, i) => { figure.id = `slow-${i + 1}`; });
all(document, LISTS).forEach(fold);
addNavigation();
reveal(document.getElementById(location.hash.slice(1)));
// What the first Tab reaches must be there, in view or not.
all(document, 'section:first-of-type > :is(.table, .flame)').forEach(draw);
undrawn.forEach(element => viewWatcher.observe(element));
addEventListener('beforeprint', () => undrawn.forEach(draw));
