;;; text-corners.el --- raw bytes, case, widths and number formats  -*- lexical-binding: t -*-

(defmacro show (&rest forms)
  "Print each of FORMS with its value, or the error it signals."
  `(dolist (form ',forms)
     (let ((print-circle t) (print-escape-newlines t) (text-quoting-style 'grave))
       (princ (format "%S => " form))
       (prin1 (condition-case err (eval form t) (error err)))
       (terpri))))

(defun codes (string) (cons (multibyte-string-p string) (append string nil)))

(show
 (codes (concat "\377" "é")) (codes (concat '(#x3fffff) "a")) (codes (concat [200])) (concat '(a)) (concat (bool-vector)) (concat '(?a . ?b))
 (codes (string #x3fffff)) (codes (make-string 2 ?a t)) (unibyte-string 256) (unibyte-string 'a) (byte-to-string 256) (make-string -1 ?a)
 (let ((s (make-string 3 ?a))) (aset s 1 ?λ) (aset s 0 ?😀) (aset s 1 ?b) (list (codes s) (aref s 2)))
 (let ((s (make-string 1 ?a))) (aset s 0 233) (codes s)) (condition-case err (aset (unibyte-string 200) 0 ?λ) (error (car err))) (fillarray (string ?é ?a) ?b) (codes (fillarray (string ?😀 ?a ?a) ?é))
 (codes (string-as-multibyte "\303\251\303\300\200\370\210\200\200\200")) (codes (string-as-unibyte "é\x3fffff")) (string-to-unibyte "aé")
 (codes (string-make-unibyte "λ")) (codes (string-make-multibyte "a")) (multibyte-char-to-unibyte 233) (multibyte-char-to-unibyte ?λ)
 (unibyte-char-to-multibyte 256) (string-to-char "\377") (string< "\377" "é") (string< "\x3fffff" "λ") (string< 'a "b") (string< 1 "a")
 (string= "\351" "é") (equal "\377" (string-to-multibyte "\377")) (compare-strings "aé" 0 9 "AÉx" nil nil t) (compare-strings "a" 2 9 "a" 0 1)
 (compare-strings "\377" nil nil (string-to-multibyte "\377") nil nil) (string-search "\377" (string ?é #x3fffff)) (string-search "é" "\303\251")
 (string-search "" "a" 1) (string-search "a" "a" 2) (string-search "b" "ébéb" 2) (string-distance "é" "e" t) (assoc-string 'a '(1 ("A" . 1)) t)
 (sort '("a10" "a9" "a09" "a9.txt" "a~" "a" ".b" "a-1" "a1.2.tar.gz" "a1.10.tar" "") :lessp #'string-version-lessp)
 (upcase "straße ﬁn ǆ ı ſ ᾳ") (downcase "ΟΔΟΣ Σ ΑΣΑ İ K") (capitalize "ǆa ﬁn ßa éCOLE a-b 1st x_y ᾳ ᾷ") (upcase-initials "aB ǄA")
 (mapcar #'upcase '(?ß ?ǅ ?ÿ ?µ ?ς ?ı ?ᾳ ?\M-a ?\C-é)) (capitalize ?ǆ) (downcase ?İ) (codes (upcase "a\351")) (capitalize "\351a") (upcase -1)
 (mapcar #'char-width '(?\t ?\n 1 127 128 160 173 ?中 #x301 #x3fffff)) (string-width "a中\t" 1) (string-width "\351\200")
 (mapcar #'char-resolve-modifiers (list (+ ?a (ash 1 25)) (+ ?a (ash 1 26)) (+ ?? (ash 1 26)) (+ ?1 (ash 3 25)) (+ 32 (ash 7 25))))
 (format "%") (format "%5") (format "%y" 1) (format "%y") (format "%é" 1) (format "%d" "a") (format "%c" 1.0) (format "%c" -1) (format "%2$s %s %1$s" 1 2 3)
 (format "%0$s") (format "%5%|%-3c|%03c|%.0c|%3c" ?a ?b ?c ?中) (format "%.3s|%5s|%-5S|%05s|%.0s" "中中" "中" "a" 'b "\n") (codes (format "%s%s" "\377" 1))
 (codes (format "\377%c" ?é)) (codes (format "%S" "\377")) (format "%s" '("a" ?b 1.0)) (format "%x" 1.0e+INF) (format "%99999999999999999999d" 1)
 (let ((binary-as-unsigned t)) (format "%x %d" -1 -1)) (format-message "`a' %s" "`b'")
 (mapcar (lambda (style) (let ((text-quoting-style style)) (format-message "`a'"))) '(curve straight)))

(dolist (spec '("%d" "%+05d" "% .3d" "%.0d" "%-6i|" "%#x" "%#08X" "%#o" "%#.5o" "%+.0x" "%f" "%#.0f" "%012.2e" "%.0e" "%g" "%#g" "%.20g" "%+.3g"))
  (princ spec)
  (dolist (number (list 0 -255 25 most-positive-fixnum (- (ash 1 70)) -0.0 0.5 -2.5 0.00001234 999999.5 1e22 -1.0e+INF))
    (princ (condition-case err (format (concat " " spec) number) (error (car err)))))
  (terpri))
