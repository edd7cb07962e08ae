;;; random-scans.el --- seeded scans over lists, with a gap, properties and narrowing  -*- lexical-binding: t -*-

(load (expand-file-name "../generator" (file-name-directory load-file-name)) nil t)
(setq seed 5)

(defconst pieces
  '("(" "(" "(" ")" ")" ")" "word " "a-long-symbol  " "é日" "\"a (string\"" "\\(" "\\\\" "\\a" "'" " $x$ " "; note (\n" "\n"
    "/* ) */" ", ." "   "))

(dotimes (_ 250)
  (with-temp-buffer
    (set-syntax-table (make-syntax-table))
    (pcase-dolist (`(,char ,entry) (pick '(((?\; "<") (?\n ">") (?' "'")) ((?/ ". 14") (?* ". 23") (?$ "$")) ((?, ". p")))))
      (modify-syntax-entry char entry))
    (setq-local parse-sexp-ignore-comments (< (below 4) 3) parse-sexp-lookup-properties (= (below 2) 0))
    (dotimes (_ 40) (insert (pick pieces)))
    (goto-char (1+ (below (buffer-size))))
    (insert "gap")
    (dotimes (_ (below 3))
      (let ((at (1+ (below (buffer-size)))))
        (put-text-property at (1+ at) 'syntax-table (string-to-syntax (pick '("()" ")(" "w" "."))))))
    (narrow-to-region (1+ (below 10)) (- (point-max) (below 10)))
    (print (mapcar (lambda (_)
                     (let ((from (+ (point-min) (below (- (point-max) (point-min))))) (count (pick '(1 -1 2 -2))))
                       (condition-case problem
                           (if (= (below 2) 0) (scan-sexps from count) (scan-lists from count (pick '(0 1 2 -1))))
                         (scan-error (cddr problem)))))
                   (make-list 12 nil)))))
