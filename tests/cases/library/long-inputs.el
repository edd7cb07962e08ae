;;; long-inputs.el --- primitives that take another way when their input is long  -*- lexical-binding: t -*-

(load (expand-file-name "../generator" (file-name-directory load-file-name)) nil t)

(defun text (n alphabet)
  (apply #'string (mapcar (lambda (_) (elt alphabet (below (length alphabet)))) (make-list n nil))))
(defmacro each (label count &rest body)
  (declare (indent 2))
  `(let (seen)
     (dotimes (_ ,count) (push (condition-case error (progn ,@body) (error (car error))) seen))
     (princ (format "%s: %s\n" ,label (md5 (format "%S" seen) nil nil 'utf-8-emacs)))))

(each "comparisons" 500
  (let* ((start (text (below 100) "aé日É"))
         (a (concat start (text (below 4) "aAéÉè0 1~")))
         (b (concat (if (= (below 3) 0) (upcase start) start) (text (below 4) "aAéÉè0 1~"))))
    (when (= (below 6) 0) (setq b (encode-coding-string b 'utf-8)))
    (list (string< a b) (string-version-lessp a b) (compare-strings a nil nil b nil nil)
          (compare-strings a (below 3) nil b (below 3) (below 200) t) (assoc-string a (list "x" b) t)
          (with-temp-buffer
            (insert a b)
            (compare-buffer-substrings nil 1 (1+ (length a)) nil (1+ (length a)) nil)))))

(each "completion" 300
  (let* ((names (mapcar (lambda (_) (text (below 5) "ab")) (make-list (below 9) nil)))
         (prefix (text (below 3) "ab"))
         (table (make-hash-table :test 'equal))
         (own (obarray-make))
         (asked nil))
    (dolist (name names) (puthash name t table) (intern name own))
    (list (try-completion prefix names (lambda (name) (push name asked))) asked (try-completion prefix table)
          (all-completions prefix table) (test-completion prefix own) (test-completion prefix table))))

(with-temp-buffer
  (insert (text 3000 "abcdefgh\t日\1"))
  (each "columns" 400
    (pcase (below 12)
      (0 (setq tab-width (1+ (below 9))))
      (1 (goto-char (1+ (below 3000))) (insert "\t"))
      (2 (subst-char-in-region 1 (1+ (below 300)) ?a ?\t t))
      (3 (setq ctl-arrow (not ctl-arrow))))
    (goto-char (1+ (below 3000)))
    (list (current-column) (progn (forward-char -1) (current-column)) (move-to-column (below 5000)) (point))))

(with-temp-buffer
  (insert (text 2000 "aaaaaaaaab é"))
  (each "skipping" 400
    (goto-char (1+ (below 2000)))
    (insert "a")
    (goto-char (1+ (below 2000)))
    (funcall (if (= (below 2) 0) #'skip-chars-forward #'skip-chars-backward)
             (nth (below 4) '("a" "^é" "a-bé" "^!")) (and (= (below 2) 0) (1+ (below 2000))))))

(with-temp-buffer
  (insert (text 500 "abc"))
  (each "transposing" 200
    (let* ((len (below 5)) (a (1+ (below 200))) (b (+ a len (below 200))))
      (put-text-property a (+ a 2) 'face (below 3))
      (transpose-regions a (+ a len) b (+ b (if (= (below 2) 0) len 3)))
      (list (buffer-substring-no-properties 1 501) (get-text-property b 'face) (point)))))

(with-temp-buffer
  (insert (make-string 3000 ?a))
  (let ((overlays (vconcat (mapcar (lambda (_) (make-overlay 1 1)) (make-list 300 nil))))
        (spans (lambda (found) (sort (mapcar (lambda (one) (cons (overlay-start one) (overlay-end one))) found)))))
    (each "overlays" 2000
      (let ((at (1+ (below 2900))) (overlay (aref overlays (below 300))))
        (pcase (below 6)
          (0 (delete-overlay overlay))
          (1 (goto-char at) (insert "bb") (delete-region (1+ (below at)) (1+ (min at (+ (below 3) (point) -2))))
             (insert (make-string (max 0 (- 3000 (buffer-size))) ?c)))
          (_ (move-overlay overlay at (+ at (below (if (= (below 9) 0) 900 20))) (current-buffer))))
        (list (funcall spans (overlays-at (1+ (below 3000)))) (length (overlays-in at (+ at 40)))
              (next-overlay-change at) (previous-overlay-change at))))))

(each "char-tables" 60
  (let ((table (make-char-table nil)) (parent (make-char-table nil)) ranges)
    (dotimes (_ 30) (let ((from (below 900))) (set-char-table-range table (cons from (+ from (below 90))) (nth (below 3) '(nil a b)))))
    (set-char-table-range parent '(100 . 400) 'a)
    (map-char-table (lambda (range value) (push (cons (copy-tree range) value) ranges)) table)
    ranges))

(each "conversions" 40
  (let* ((text (text 600 "日本語かなｶ abc\"\\\n*.")) (bytes (encode-coding-string text 'utf-8)))
    (list (mapcar (lambda (coding)
                    (let ((encoded (encode-coding-string text coding)))
                      (list encoded (substring-no-properties (decode-coding-string encoded coding)))))
                  '(euc-jp shift_jis iso-2022-jp-2 gbk big5 latin-1))
          (find-charset-string text) (regexp-quote text) (json-serialize (vector text)) (string-to-multibyte bytes)
          (equal bytes (base64-decode-string (base64-encode-string bytes)))
          (with-temp-buffer
            (insert text)
            (goto-char (1+ (below 600)))
            (list (butlast (buffer-line-statistics)) (progn (set-buffer-multibyte nil) (point))
                  (progn (set-buffer-multibyte t) (point)))))))

(each "integers" 200
  (let ((a (* (1- (below 3)) (+ (expt 3 (below 3000)) (below 99)))) (b (- (expt 5 (below 2000)) (expt 7 (below 1000)))))
    (list (% a (1+ (below 1000))) (% a most-positive-fixnum) (% a most-negative-fixnum) (logcount a) (logxor a b) (logand a b))))

(each "doc strings" 12
  (documentation (nth (below 4) '(car mapconcat 1+ string-match)) t))

(each "special casing" 1
  (let (changed)
    (dotimes (char #xD800)
      (let ((text (string char ?é)))
        (unless (= 2 (length (upcase text)) (length (downcase text))) (push char changed))))
    (list changed (upcase "ﬁﬓ"))))

;; The column that was found last holds only for the same start of the line, and the same widths.
(with-temp-buffer
  (insert (make-string 3000 ?a) "\tb\n" (make-string 2000 ?c) "\td")
  (let (columns)
    (dolist (step '((goto-char 3003) nil (progn (setq tab-width 7) (forward-char -1))
                    (goto-char (point-max)) nil (narrow-to-region 3010 (point-max))
                    (widen) (goto-char 3003) (save-excursion (goto-char 5) (insert "\n"))))
      (eval step t)
      (push (current-column) columns))
    (print (nreverse columns))))

;; A long run gives back characters down to each place where the rest can start.
(let ((text (concat (make-string 40 ?é) ".tar/" (make-string 40 ?x) ".el" (make-string 40 ?y))))
  (print (mapcar (lambda (pattern) (and (string-match pattern text) (match-data)))
                 '("\\(.+\\)\\.\\(?:zip\\|tar\\)/" "\\(.*\\)\\.e" "\\(.*\\)!" "\\(.\\{41,\\}\\)\\.t" "\\(.\\{40,\\}\\)\\.t"))))
